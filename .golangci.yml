version: "2"

run:
  allow-parallel-runners: true
  relative-path-mode: cfg

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

linters:
  default: none
  enable:
    - copyloopvar
    - depguard
    - errcheck
    - errorlint
    - gocognit
    - gocritic
    - godox
    - govet
    - ineffassign
    - nolintlint
    - revive
    - staticcheck
    - testifylint
    - thelper
    - unconvert
    - unparam
    - unused

  exclusions:
    generated: strict

  settings:
    errcheck:
      exclude-functions:
        # Nothing useful can be done when these fail.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - os.Remove
        - os.RemoveAll
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{allow-types-before: "*testing.T,*testing.B,testing.TB"}]
        - name: context-keys-type
        - name: dot-imports
        - name: early-return
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: errorf
        - name: exported
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unexported-return
        - name: unreachable-code
        - name: use-any
        - name: var-declaration
        - name: var-naming
    testifylint:
      enable-all: true
      disable:
        - float-compare # results that are exact are compared exactly
        - require-error # a test may go on to report its other failures
    thelper:
      test: {name: false, begin: false} # a table of test bodies holds no helpers
      benchmark: {name: false}
      tb: {name: false}

    # The layers, from the top. Each rule names a layer and exempts the folders
    # that may import it: those above it, and its own. Tests may import anything.
    depguard:
      rules:
        programs:
          files:
            - "!$test"
            - "!${base-path}/{tools,examples}/**"
          deny:
            - pkg: github.com/gohal/gohal/tools
              desc: only programs import parts of programs
            - pkg: github.com/gohal/gohal/examples
              desc: only programs import parts of programs
        cts:
          files:
            - "!$test"
            - "!${base-path}/{tools,examples,cts}/**"
          deny:
            - pkg: github.com/gohal/gohal/cts
              desc: it stands above this package
        device:
          files:
            - "!$test"
            - "!${base-path}/{tools,examples,cts,device}/**"
          deny:
            - pkg: github.com/gohal/gohal/device
              desc: it stands above this package
        export:
          files:
            - "!$test"
            - "!${base-path}/{tools,examples,cts,device,export}/**"
          deny:
            - pkg: github.com/gohal/gohal/export
              desc: it stands above this package
        command:
          files:
            - "!$test"
            - "!${base-path}/{tools,examples,cts,device,export,command}/**"
          deny:
            - pkg: github.com/gohal/gohal/command
              desc: it stands above this package
        executable:
          files:
            - "!$test"
            - "!${base-path}/{tools,examples,cts,device,export,command,executable}/**"
          deny:
            - pkg: github.com/gohal/gohal/executable
              desc: it stands above this package
        buffer:
          files:
            - "!$test"
            - "!${base-path}/{tools,examples,cts,device,export,command,executable,buffer}/**"
          deny:
            - pkg: github.com/gohal/gohal/buffer
              desc: it does not stand below this package
        semaphore:
          files:
            - "!$test"
            - "!${base-path}/{tools,examples,cts,device,export,command,executable,semaphore}/**"
          deny:
            - pkg: github.com/gohal/gohal/semaphore
              desc: it does not stand below this package
        vgpu:
          files:
            - "!$test"
            - "!${base-path}/{tools,examples,driver/vgpu}/**"
          deny:
            - pkg: github.com/gohal/gohal/driver/vgpu
              desc: only a program chooses to link the simulator
        amdgpu:
          files:
            - "!$test"
            - "!${base-path}/{tools,examples,cts,device,export,command,executable,buffer,semaphore,driver/vgpu,driver/amdgpu}/**"
          deny:
            - pkg: github.com/gohal/gohal/driver/amdgpu
              desc: it does not stand below this package
        local:
          files:
            - "!$test"
            - "!${base-path}/{tools,examples,cts,device,export,command,executable,buffer,semaphore,driver/vgpu,driver/local}/**"
          deny:
            - pkg: github.com/gohal/gohal/driver/local
              desc: it does not stand below this package
        cuda:
          files:
            - "!$test"
            - "!${base-path}/{tools,examples,cts,device,export,command,executable,buffer,semaphore,driver/vgpu,driver/cuda}/**"
          deny:
            - pkg: github.com/gohal/gohal/driver/cuda
              desc: it does not stand below this package
        driver:
          files:
            - "!$test"
            - "!${base-path}/{tools,examples,cts,device,export,command,executable,buffer,semaphore,driver}/**"
          deny:
            - pkg: github.com/gohal/gohal/driver
              desc: it stands above this package
        simulator:
          files:
            - "!$test"
            - "!${base-path}/{tools/libvgpu,driver/vgpu,internal/sim}/**"
          deny:
            - pkg: github.com/gohal/gohal/internal/sim
              desc: the code that runs on real GPUs never knows of the simulator
        hsa:
          files:
            - "!$test"
            - "!${base-path}/{tools,examples,cts,device,export,command,executable,buffer,semaphore,driver,internal/sim,internal/amd/hsa}/**"
          deny:
            - pkg: github.com/gohal/gohal/internal/amd/hsa
              desc: it stands above this package
        contract:
          files: ["!$test", "${base-path}/hal/**"]
          deny:
            - pkg: github.com/gohal/gohal/internal
              desc: hal is the lowest layer
        public-api:
          files: ["!$test", "${base-path}/{tools/halctl,examples}/**"]
          deny:
            - pkg: github.com/gohal/gohal/internal
              desc: programs use the public API only
        cobra:
          files: ["!${base-path}/tools/halctl/**"]
          deny:
            - pkg: github.com/spf13
              desc: only halctl links cobra

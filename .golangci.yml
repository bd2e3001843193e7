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

    # The layers of docs/architecture.md, from the top. Each rule denies one package to
    # all but the folders after "!". A layer's first rule says who outside may import
    # it, and the others order its own packages. Tests may import anything, and
    # internal/devtools/rig opens devices for them.
    depguard:
      rules:
        # The public packages.
        tools:
          files: ["!$test", "!${base-path}/{tools,examples}/**"]
          deny: [{pkg: github.com/gohal/gohal/tools, desc: only programs import parts of programs}]
        examples:
          files: ["!$test", "!${base-path}/{tools,examples}/**"]
          deny: [{pkg: github.com/gohal/gohal/examples, desc: only programs import parts of programs}]
        cts:
          files: ["!$test", "!${base-path}/{tools,examples,cts}/**"]
          deny: [{pkg: github.com/gohal/gohal/cts, desc: it does not stand below this package}]
        program:
          files: ["!$test", "!${base-path}/{tools,examples,cts,program}/**"]
          deny: [{pkg: github.com/gohal/gohal/program, desc: it does not stand below this package}]
        weights:
          files: ["!$test", "!${base-path}/{tools,examples,cts,program,weights}/**"]
          deny: [{pkg: github.com/gohal/gohal/weights, desc: it does not stand below this package}]
        device:
          files: ["!$test", "!${base-path}/{tools,examples,cts,program,weights,device,internal/devtools/rig}/**"]
          deny: [{pkg: github.com/gohal/gohal/device, desc: it does not stand below this package}]
        export:
          files: ["!$test", "!${base-path}/{tools,examples,cts,program,weights,device,export}/**"]
          deny: [{pkg: github.com/gohal/gohal/export, desc: it does not stand below this package}]
        command:
          files: ["!$test", "!${base-path}/{tools,examples,cts,program,weights,device,export,command,internal/devtools/rig}/**"]
          deny: [{pkg: github.com/gohal/gohal/command, desc: it does not stand below this package}]
        executable:
          files: ["!$test", "!${base-path}/{tools,examples,cts,program,weights,device,export,command,executable,internal/devtools/rig}/**"]
          deny: [{pkg: github.com/gohal/gohal/executable, desc: it does not stand below this package}]
        buffer:
          files: ["!$test", "!${base-path}/{tools,examples,cts,program,weights,device,export,command,executable,buffer,internal/devtools/rig}/**"]
          deny: [{pkg: github.com/gohal/gohal/buffer, desc: it does not stand below this package}]
        semaphore:
          files: ["!$test", "!${base-path}/{tools,examples,cts,program,weights,device,export,command,executable,semaphore,internal/devtools/rig}/**"]
          deny: [{pkg: github.com/gohal/gohal/semaphore, desc: it does not stand below this package}]

        # The drivers.
        driver:
          files: ["!$test", "!${base-path}/{tools,examples,cts,program,weights,device,export,command,executable,buffer,semaphore,driver,internal/devtools/rig}/**"]
          deny: [{pkg: github.com/gohal/gohal/driver, desc: it does not stand below this package}]
        driver/vgpu:
          files: ["!$test", "!${base-path}/{tools,examples,driver/vgpu,internal/devtools/rig}/**"]
          deny: [{pkg: github.com/gohal/gohal/driver/vgpu, desc: only a program chooses to link the simulator}]
        driver/amdgpu:
          files: ["!$test", "${base-path}/driver/**", "!${base-path}/driver/{vgpu,amdgpu}/**"]
          deny: [{pkg: github.com/gohal/gohal/driver/amdgpu, desc: it does not stand below this package}]
        driver/cuda:
          files: ["!$test", "${base-path}/driver/**", "!${base-path}/driver/{vgpu,cuda}/**"]
          deny: [{pkg: github.com/gohal/gohal/driver/cuda, desc: it does not stand below this package}]
        driver/local:
          files: ["!$test", "${base-path}/driver/**", "!${base-path}/driver/{vgpu,local}/**"]
          deny: [{pkg: github.com/gohal/gohal/driver/local, desc: it does not stand below this package}]

        # The front's machinery.
        front:
          files: ["!$test", "!${base-path}/{cts,device,export,command,executable,buffer,semaphore,internal/front}/**", "!${base-path}/program/source.go"]
          deny: [{pkg: github.com/gohal/gohal/internal/front, desc: drivers and programs never see the front's state}]
        front/transfer:
          files: ["!$test", "${base-path}/internal/front/**", "!${base-path}/internal/front/transfer/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/front/transfer, desc: it does not stand below this package}]
        front/sched:
          files: ["!$test", "${base-path}/internal/front/**", "!${base-path}/internal/front/{transfer,sched}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/front/sched, desc: it does not stand below this package}]
        front/encode:
          files: ["!$test", "${base-path}/internal/front/**", "!${base-path}/internal/front/{transfer,sched,encode}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/front/encode, desc: it does not stand below this package}]
        front/alloc:
          files: ["!$test", "${base-path}/internal/front/**", "!${base-path}/internal/front/{transfer,sched,alloc}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/front/alloc, desc: it does not stand below this package}]
        front/core:
          files: ["!$test", "${base-path}/internal/front/**", "!${base-path}/internal/front/{transfer,sched,encode,alloc,core}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/front/core, desc: it does not stand below this package}]
        front/timeline:
          files: ["!$test", "${base-path}/internal/front/**", "!${base-path}/internal/front/{transfer,sched,encode,alloc,core,timeline}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/front/timeline, desc: it does not stand below this package}]
        front/pool:
          files: ["!$test", "${base-path}/internal/front/**", "!${base-path}/internal/front/{transfer,sched,encode,alloc,core,pool}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/front/pool, desc: it does not stand below this package}]
        front/seal:
          files: ["!$test", "${base-path}/internal/front/**", "!${base-path}/internal/front/{transfer,sched,encode,alloc,core,seal}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/front/seal, desc: it does not stand below this package}]
        front/debuglog:
          files: ["!$test", "${base-path}/internal/front/**", "!${base-path}/internal/front/{transfer,sched,encode,alloc,core,debuglog}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/front/debuglog, desc: it does not stand below this package}]

        # The virtual GPU. Its root package stands below shim and spec, and above the rest.
        sim:
          files: ["!$test", "!${base-path}/{tools/libvgpu,driver/vgpu,internal/sim}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/sim, desc: the code that runs on real GPUs never knows of the simulator}]
        sim/shim:
          files: ["!$test", "${base-path}/internal/sim/**", "!${base-path}/internal/sim/shim/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/sim/shim, desc: it does not stand below this package}]
        sim/spec:
          files: ["!$test", "${base-path}/internal/sim/**", "!${base-path}/internal/sim/spec/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/sim/spec, desc: it does not stand below this package}]
        sim/root:
          files: ["!$test", "${base-path}/internal/sim/*/**", "!${base-path}/internal/sim/{shim,spec}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/sim$, desc: it does not stand below this package}]
        sim/cp:
          files: ["!$test", "${base-path}/internal/sim/*/**", "!${base-path}/internal/sim/{shim,spec,cp}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/sim/cp, desc: it does not stand below this package}]
        sim/isa:
          files: ["!$test", "${base-path}/internal/sim/*/**", "!${base-path}/internal/sim/{shim,spec,cp,isa}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/sim/isa, desc: it does not stand below this package}]
        sim/gpumem:
          files: ["!$test", "${base-path}/internal/sim/*/**", "!${base-path}/internal/sim/{shim,spec,cp,gpumem}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/sim/gpumem, desc: it does not stand below this package}]
        sim/bounds:
          files: ["!$test", "${base-path}/internal/sim/*/**", "!${base-path}/internal/sim/{shim,spec,cp,bounds}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/sim/bounds, desc: it does not stand below this package}]
        sim/coherence:
          files: ["!$test", "${base-path}/internal/sim/*/**", "!${base-path}/internal/sim/{shim,spec,cp,coherence}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/sim/coherence, desc: it does not stand below this package}]
        sim/race:
          files: ["!$test", "${base-path}/internal/sim/*/**", "!${base-path}/internal/sim/{shim,spec,cp,isa,race}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/sim/race, desc: it does not stand below this package}]
        sim/unwritten:
          files: ["!$test", "${base-path}/internal/sim/*/**", "!${base-path}/internal/sim/{shim,spec,cp,isa,unwritten}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/sim/unwritten, desc: it does not stand below this package}]
        sim/access:
          files: ["!$test", "${base-path}/internal/sim/*/**", "!${base-path}/internal/sim/{shim,spec,cp,isa,gpumem,bounds,coherence,race,unwritten,access}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/sim/access, desc: it does not stand below this package}]
        sim/hostos:
          files: ["!$test", "${base-path}/internal/sim/*/**", "!${base-path}/internal/sim/{shim,spec,cp,isa,gpumem,bounds,coherence,hostos}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/sim/hostos, desc: it does not stand below this package}]
        sim/ledger:
          files: ["!$test", "${base-path}/internal/sim/*/**", "!${base-path}/internal/sim/{shim,spec,cp,isa,gpumem,bounds,coherence,ledger}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/sim/ledger, desc: it does not stand below this package}]

        # AMD's stack.
        amd:
          files: ["!$test", "!${base-path}/{tools,executable,driver/vgpu,driver/amdgpu,internal/sim,internal/amd,internal/devtools/clang}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/amd, desc: only the AMD drivers and what reads their files know AMD's stack}]
        amd/hsa:
          files: ["!$test", "${base-path}/internal/amd/**", "!${base-path}/internal/amd/hsa/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/amd/hsa, desc: it does not stand below this package}]
        amd/codeobject:
          files: ["!$test", "${base-path}/internal/amd/**", "!${base-path}/internal/amd/{hsa,codeobject}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/amd/codeobject, desc: it does not stand below this package}]
        amd/hostcall:
          files: ["!$test", "${base-path}/internal/amd/**", "!${base-path}/internal/amd/{hsa,codeobject,hostcall}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/amd/hostcall, desc: it does not stand below this package}]
        amd/target:
          files: ["!$test", "${base-path}/internal/amd/**", "!${base-path}/internal/amd/{hsa,codeobject,target}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/amd/target, desc: it does not stand below this package}]
        amd/kfd:
          files: ["!$test", "${base-path}/internal/amd/**", "!${base-path}/internal/amd/{hsa,codeobject,kfd}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/amd/kfd, desc: it does not stand below this package}]
        amd/aql:
          files: ["!$test", "${base-path}/internal/amd/**", "!${base-path}/internal/amd/{hsa,codeobject,aql}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/amd/aql, desc: it does not stand below this package}]
        amd/chip:
          files: ["!$test", "${base-path}/internal/amd/chip/**"]
          deny: [{pkg: github.com/gohal/gohal/internal, desc: the table of chips stands below all of AMD's stack}]

        # IREE's formats.
        iree:
          files: ["!$test", "!${base-path}/{program,driver/cuda,internal/amd/codeobject,internal/iree}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/iree, desc: only the loaders read IREE's formats}]
        iree/vm:
          files: ["!$test", "${base-path}/internal/iree/**", "!${base-path}/internal/iree/vm/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/iree/vm$, desc: it does not stand below this package}]
        iree/bytecode:
          files: ["!$test", "${base-path}/internal/iree/**", "!${base-path}/internal/iree/{vm,bytecode}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/iree/bytecode, desc: it does not stand below this package}]
        iree/vmfb:
          files: ["!$test", "${base-path}/internal/iree/**", "!${base-path}/internal/iree/{vm,bytecode,vmfb}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/iree/vmfb, desc: it does not stand below this package}]

        # The rest.
        triton:
          files: ["!$test", "!${base-path}/{executable,internal/triton}/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/triton, desc: drivers see only the code, and programs use executable.Triton}]
        devtools:
          files: ["!$test", "!${base-path}/internal/devtools/**"]
          deny: [{pkg: github.com/gohal/gohal/internal/devtools, desc: only tests and go generate use these}]
        base:
          files: ["!$test", "${base-path}/internal/base/**"]
          list-mode: lax
          allow: [github.com/gohal/gohal/internal/base/hostmem]
          deny: [{pkg: github.com/gohal/gohal/internal, desc: each stands alone on hal and hostmem}]
        contract:
          files: ["!$test", "${base-path}/hal/**"]
          deny: [{pkg: github.com/gohal/gohal/internal, desc: hal is the lowest layer}]
        public-api:
          files: ["!$test", "${base-path}/examples/**"]
          deny: [{pkg: github.com/gohal/gohal/internal, desc: programs use the public API only}]
        halctl:
          files: ["!$test", "${base-path}/tools/halctl/**"]
          list-mode: lax
          allow: [github.com/gohal/gohal/internal/base/hostmem]
          deny: [{pkg: github.com/gohal/gohal/internal, desc: halctl reaches devices through the public API only}]
        cobra:
          files: ["!${base-path}/tools/halctl/**"]
          deny: [{pkg: github.com/spf13, desc: only halctl links cobra}]

name: Result on a GPU
description: Tell us how gohal does on your GPU. A pass is as useful as a failure.
title: "Report: "
body:
  - type: markdown
    attributes:
      value: |
        In a checkout of gohal, run this. For an NVIDIA GPU add `-d cuda`.

        ```sh
        go run ./tools/halctl report
        ```

        It runs the doctor, the conformance suite and the benchmark, goes on after a hang or a crash, and writes
        `halctl-report-DATE-TIME.md`. It leaves out your host name, user name, home folder and GPU serial numbers.
        Read the file before you post it.
  - type: input
    id: gpu
    attributes:
      label: GPU
      placeholder: Radeon RX 7900 XTX
    validations:
      required: true
  - type: textarea
    id: report
    attributes:
      label: The report
      description: Drag the file here. If the machine froze, the file names the case that was running.
    validations:
      required: true
  - type: textarea
    id: setting
    attributes:
      label: Anything unusual
      description: A container, a virtual machine, WSL or a profiler. After a hang or a fault, what `dmesg` says of the GPU.

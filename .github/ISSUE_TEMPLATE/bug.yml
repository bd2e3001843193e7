name: Bug
description: Something in gohal does not work as its manual says.
body:
  - type: textarea
    id: problem
    attributes:
      label: What happened
      description: The command or the shortest program that shows it, what it printed, and what you expected.
    validations:
      required: true
  - type: textarea
    id: report
    attributes:
      label: The report
      description: >-
        If it happens on a GPU, run `go run ./tools/halctl report` with your `-d URI`, and drag the file that it writes
        here. Otherwise give the output of `go run ./tools/halctl --version`.
    validations:
      required: true

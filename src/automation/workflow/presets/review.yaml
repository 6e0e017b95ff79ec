name: task-review
description: Review code and improve it

inputs:
  task:
    description: What to do
    type: string
    required: true

settings:
  timeout: 1800

workflow:
  - action: prompt
    id: analyze
    name: Analyze
    wait_for: ANALYZED|CANNOT_GO_ON
    prompt: |
      Review the code that this names. List its faults by weight, each with its file and line. Change nothing yet.

      ${task}

      End your reply with ANALYZED once that is done, or say why you cannot and end with CANNOT_GO_ON.
    on_complete: &report
      - action: fail
        condition: stage.keyword_detected === 'CANNOT_GO_ON'
        message: ${stage.last_message}
      - action: log
        message: ${stage.last_message}

  - action: prompt
    id: refactor
    name: Refactor
    wait_for: REFACTORED|CANNOT_GO_ON
    prompt: |
      Mend the faults that matter in the code that this names. Keep its behaviour, except where that is the fault.

      ${task}

      End your reply with REFACTORED once that is done, or say why you cannot and end with CANNOT_GO_ON.
    on_complete: *report

  - action: prompt
    id: test
    name: Test
    wait_for: TESTED|CANNOT_GO_ON
    prompt: |
      Add tests for what has changed in the code that this names, run the project's whole suite, and fix what fails.

      ${task}

      End your reply with TESTED once that is done, or say why you cannot and end with CANNOT_GO_ON.
    on_complete: *report

  - action: prompt
    id: commit
    name: Commit
    wait_for: COMMITTED|CANNOT_GO_ON
    prompt: |
      Commit the changes to the code that this names, with a message that says why.
      Then say what you changed, and which faults you left.

      ${task}

      End your reply with COMMITTED once that is done, or say why you cannot and end with CANNOT_GO_ON.
    on_complete: *report

name: task-default
description: Implement, test and document a task

inputs:
  task:
    description: What to do
    type: string
    required: true

settings:
  timeout: 1800

workflow:
  - action: prompt
    id: implement
    name: Implement
    wait_for: IMPLEMENTED|CANNOT_GO_ON
    prompt: |
      Implement this task completely, in the way of the code around it. Leave no placeholder.

      ${task}

      End your reply with IMPLEMENTED once that is done, or say why you cannot and end with CANNOT_GO_ON.
    on_complete: &report
      - action: fail
        condition: stage.keyword_detected === 'CANNOT_GO_ON'
        message: ${stage.last_message}
      - action: log
        message: ${stage.last_message}

  - action: prompt
    id: test
    name: Test
    wait_for: TESTED|CANNOT_GO_ON
    prompt: |
      Test the work on this task. Add the tests that are missing, run the project's whole suite, and fix what fails.

      ${task}

      End your reply with TESTED once that is done, or say why you cannot and end with CANNOT_GO_ON.
    on_complete: *report

  - action: prompt
    id: document
    name: Document
    wait_for: DOCUMENTED|CANNOT_GO_ON
    prompt: |
      Bring the project's documentation in line with the work on this task. Change only what it has made untrue or incomplete.

      ${task}

      End your reply with DOCUMENTED once that is done, or say why you cannot and end with CANNOT_GO_ON.
    on_complete: *report

  - action: prompt
    id: complete
    name: Complete
    wait_for: COMPLETE|CANNOT_GO_ON
    prompt: |
      Read the whole change for this task once more, remove what is left over from trying things out, and commit it.
      Then say what changed, how you checked it, and what is left.

      ${task}

      End your reply with COMPLETE once that is done, or say why you cannot and end with CANNOT_GO_ON.
    on_complete: *report

name: task-phase
description: Carry out one phase of a plan, and check it against the plan

inputs:
  task:
    description: What to do
    type: string
    required: true

settings:
  timeout: 1800

workflow:
  - action: prompt
    id: execute
    name: Execute
    wait_for: EXECUTE_FINISHED|CANNOT_GO_ON
    prompt: |
      Carry out every point of this phase. If it names a file, the plan is in there.

      ${task}

      End your reply with EXECUTE_FINISHED once that is done, or say why you cannot and end with CANNOT_GO_ON.
    on_complete: &report
      - action: fail
        condition: stage.keyword_detected === 'CANNOT_GO_ON'
        message: ${stage.last_message}
      - action: log
        message: ${stage.last_message}

  - action: prompt
    id: compare
    name: Compare
    wait_for: COMPARISON FINISHED|CANNOT_GO_ON
    prompt: |
      Compare what this phase asks for with what now exists, point by point. Build what is missing or only partly there.

      ${task}

      End your reply with COMPARISON FINISHED once that is done, or say why you cannot and end with CANNOT_GO_ON.
    on_complete: *report

  - action: prompt
    id: deduplicate
    name: Remove duplication
    wait_for: DUPLICATION_ELIMINATED|CANNOT_GO_ON
    prompt: |
      Find what the work on this phase repeats, within itself or of older code. Keep one of each, and run the tests.

      ${task}

      End your reply with DUPLICATION_ELIMINATED once that is done, or say why you cannot and end with CANNOT_GO_ON.
    on_complete: *report

  - action: prompt
    id: commit
    name: Commit
    wait_for: COMMIT_FINISHED|CANNOT_GO_ON
    prompt: |
      Tidy up after this phase, update the documentation that it has outdated, run the tests and commit.
      Then say what is done and what is left.

      ${task}

      End your reply with COMMIT_FINISHED once that is done, or say why you cannot and end with CANNOT_GO_ON.
    on_complete: *report

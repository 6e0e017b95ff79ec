name: task-debug
description: Reproduce, diagnose and fix a bug

inputs:
  task:
    description: What to do
    type: string
    required: true

settings:
  timeout: 1800

workflow:
  - action: prompt
    id: reproduce
    name: Reproduce
    wait_for: REPRODUCED|CANNOT_GO_ON
    prompt: |
      Reproduce this problem, as a failing test if you can. Fix nothing yet.

      ${task}

      End your reply with REPRODUCED once that is done, or say why you cannot and end with CANNOT_GO_ON.
    on_complete: &report
      - action: fail
        condition: stage.keyword_detected === 'CANNOT_GO_ON'
        message: ${stage.last_message}
      - action: log
        message: ${stage.last_message}

  - action: prompt
    id: diagnose
    name: Diagnose
    wait_for: DIAGNOSED|CANNOT_GO_ON
    prompt: |
      Find the cause of this problem, and show the evidence for it. Look for other places with the same fault.

      ${task}

      End your reply with DIAGNOSED once that is done, or say why you cannot and end with CANNOT_GO_ON.
    on_complete: *report

  - action: prompt
    id: fix
    name: Fix
    wait_for: FIXED|CANNOT_GO_ON
    prompt: |
      Fix the cause of this problem, with the smallest change that does so.

      ${task}

      End your reply with FIXED once that is done, or say why you cannot and end with CANNOT_GO_ON.
    on_complete: *report

  - action: prompt
    id: verify
    name: Verify
    wait_for: VERIFIED|CANNOT_GO_ON
    prompt: |
      Show that this problem is gone and that the project's tests pass, and commit the fix with its test.
      Then say what the cause was and what you changed.

      ${task}

      End your reply with VERIFIED once that is done, or say why you cannot and end with CANNOT_GO_ON.
    on_complete: *report

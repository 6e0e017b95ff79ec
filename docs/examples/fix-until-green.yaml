# yaml-language-server: $schema=../workflow.schema.json
name: fix-until-green
description: Run the tests, have a specialist fix what fails, and commit once they pass

inputs:
  command:
    description: The command that runs the tests
    default: npm test
  attempts:
    type: integer
    default: 3

variables:
  fixes: 0

stages:
  - id: test
    on_success:
      # A value is never run by itself. This one is the operator's own, so it is handed to a shell on purpose.
      - action: run_script
        script: sh -c ${command} 2>&1
        timeout: 1800
        idempotent: true
        output_var: tests
      - action: git_commit
        condition: tests.exit_code === 0 and fixes > 0
        message: Make the tests pass
      - action: complete_workflow
        condition: tests.exit_code === 0
      - action: fail
        condition: fixes >= attempts
        message: The tests still fail after ${fixes} attempts.
      - action: increment_variable
        name: fixes
        next_stage: fix

  - id: fix
    timeout: 1800
    prompt: |
      `${command}` fails. Fix the cause, and weaken no test. Its output ends:

      ${tests.stdout.slice(-4000)}
    on_success:
      - action: next_stage
        stage_id: test

# yaml-language-server: $schema=../workflow.schema.json
name: each-file
description: Make one change to many files, each by a specialist of its own, and merge the results

inputs:
  files:
    description: A git pathspec, such as src/*.js
    required: true
  change:
    description: What to do to each
    required: true

workflow:
  - action: run_script
    id: find
    script: git ls-files -- ${files}
    idempotent: true
    output_var: found
  - action: fail
    condition: found.stdout === ''
    message: No file matches ${files}.
  - action: run_tasks
    id: change
    concurrency: 4
    tasks: >-
      ${found.stdout.split('\n').map((file, n) => ({ id: 'file' + n, instruction: 'In ' + file + ' only: ' + change }))}
    output_var: changed
  - action: notify
    message: ${changed.tasks.length} files are changed and merged.

# yaml-language-server: $schema=../workflow.schema.json
name: review
description: Four specialists review a repository side by side, and a fifth writes one report

inputs:
  scope:
    description: What to review
    default: the whole repository

settings:
  timeout: 1800

variables:
  aspects:
    - { name: Security, look_for: "injection, missing checks of access, secrets in the code" }
    - { name: Performance, look_for: "work that grows faster than its input, needless I/O, leaks" }
    - { name: Design, look_for: "duplication, misleading names, parts that know too much of each other" }
    - { name: Tests, look_for: "untested paths, tests that cannot fail, tests that depend on timing" }

stages:
  - id: review
    name: Review side by side
    on_success:
      - action: foreach
        items: aspects
        item_var: aspect
        max_concurrent: 4
        output_var: reviews
        actions:
          - action: spawn
            context: You review code, and change none of it.
            output_var: reviewer
          - action: send_prompt
            instance_id: ${reviewer.instanceId}
            prompt: |
              Review ${scope} for one aspect: ${aspect.name}. Look for ${aspect.look_for}.
              Give each finding its file, its line and a fix, and end with REVIEW_DONE.
            wait_for_keyword: REVIEW_DONE
            output_var: review
          - action: terminate
            instance_id: ${reviewer.instanceId}
          - action: template
            template: |
              ## ${aspect.name}

              ${review.last_message.replace('REVIEW_DONE', '').trim()}
        next_stage: report

  - id: report
    name: Write one report
    prompt: |
      Here are four reviews of ${scope}. Check the findings against the code, drop those that do not hold,
      and reply with the ten that matter most, in order.

      ${reviews.results.join('\n')}
    on_success:
      - action: save_file
        path: review.md
        content: |
          # Review of ${scope}

          ${stage.last_message}

          ${reviews.results.join('\n')}

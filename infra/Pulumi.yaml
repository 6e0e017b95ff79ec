name: tmux-claude-team
description: One network, and a Claude Code VM for each member of a team
runtime:
  name: nodejs
  options:
    typescript: false
main: index.js
options:
  # So that a VM that was changed or deleted from outside is planned for as it is.
  refresh: always

name: tmux-claude-team
description: One network, and a Claude Code VM for each member of a team
runtime:
  name: nodejs
  options:
    typescript: false
main: index.js

/** A workflow that prompts nobody needs no account. Its root never calls the model. */
export const NO_ACCOUNT = { ANTHROPIC_API_KEY: 'unused', CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' };

const BRIEF =
  'You hold the workspace of a workflow, which a program drives. It prompts the instances below you and merges their ' +
  'work. If a report says that one of them asks a question, `answer` it in the most reasonable way. On any other ' +
  'report do nothing, and end your turn. Act only on what the operator tells you.';

/** What a run adds to the operator's arguments for the spawn of its root. */
export const ROOT_INPUT = { role: 'executive', context: BRIEF, workspaceMode: 'shared' } as const;

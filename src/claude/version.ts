/** The release that the Claude dev image holds and the tests run. Much in this folder is its observed behaviour. */
export const CLAUDE_CODE_VERSION = '2.1.358';

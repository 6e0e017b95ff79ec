// node tests/bed/install-programs.mjs [PROGRAM…]
// Installs the test bed's system packages and these. It needs nothing from npm, so it can run beside `npm ci`.
import { installMissingPrograms } from './programs.mjs';

await installMissingPrograms(new AbortController().signal, process.argv.slice(2));

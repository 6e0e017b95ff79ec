import { render } from 'preact';
import { takeToken } from './api.ts';
import { App } from './app.tsx';
import { followHub } from './live.ts';
import { restoreTheme } from './theme.ts';

restoreTheme();
await takeToken();
// A new address that is pasted into this tab differs only after the #, which loads nothing by itself.
addEventListener('hashchange', () => /^#(token|ticket)=/.test(location.hash) && location.reload());
void followHub();
render(<App />, document.getElementById('app') ?? document.body);

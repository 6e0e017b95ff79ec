const KEY = 'theme';

/** Until the person chooses, the system's setting holds. */
export function restoreTheme(): void {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? '';
}

export function toggleTheme(): void {
  const systems = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const next = (localStorage.getItem(KEY) ?? systems) === 'dark' ? 'light' : 'dark';
  if (next === systems) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, next);
  restoreTheme();
}

export function tokensText(tokens: number): string {
  return tokens.toLocaleString('en-US');
}

/** What costs anything is never shown as nothing. */
export function usdText(usd: number): string {
  if (usd > 0 && usd < 0.0001) return '<$0.0001';
  return `$${usd.toFixed(usd > 0 && usd < 0.1 ? 4 : 2)}`;
}

/** In its two largest units, such as `2h 5m`. */
export function durationText(seconds: number): string {
  const whole = Math.round(seconds);
  const parts = [
    [Math.floor(whole / 86_400), 'd'],
    [Math.floor(whole / 3600) % 24, 'h'],
    [Math.floor(whole / 60) % 60, 'm'],
    [whole % 60, 's'],
  ] as const;
  const first = parts.findIndex(([amount]) => amount > 0);
  if (first === -1) return '0s';
  return parts
    .slice(first, first + 2)
    .flatMap(([amount, unit]) => (amount > 0 ? `${amount}${unit}` : []))
    .join(' ');
}

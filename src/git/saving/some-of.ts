const NAMED = 10;

/** A list for a message, which stays short however many there are. */
export function someOf(names: string[], most = NAMED): string {
  const more = names.length > most ? ` and ${names.length - most} more` : '';
  return names.slice(0, most).join(', ') + more;
}

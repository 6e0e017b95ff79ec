/** Of the alternatives in `A|B|C`, the one that the reply ends on. So NOT_FOUND wins over FOUND, which it holds. */
export function keywordIn(reply: string, keywords: string): string | undefined {
  const found = keywords
    .split('|')
    .map((keyword) => keyword.trim())
    .filter((keyword) => keyword !== '' && reply.includes(keyword))
    .map((keyword) => ({ keyword, end: reply.lastIndexOf(keyword) + keyword.length }));
  return found.sort((a, b) => b.end - a.end || b.keyword.length - a.keyword.length)[0]?.keyword;
}

// Name matching that ignores case, accents, punctuation and the order of words.

/** Letters that Unicode does not decompose. @type {Record<string, string>} */
const TRANSLITERATIONS = { ß: "ss", ø: "o", æ: "ae", œ: "oe", ł: "l", đ: "d", ð: "d", þ: "th", ı: "i" };

/** @param {string} text */
function tokenize(text) {
  return text
    .toLowerCase()
    .normalize("NFKD")
    .replace(/[\p{M}'’`]/gu, "")
    .replace(/[ßøæœłđðþı]/gu, (letter) => TRANSLITERATIONS[letter] ?? letter)
    .split(/[^\p{L}\p{N}]+/u)
    .filter(Boolean);
}

/**
 * Return whether each word of `query` begins a word of `text`, or `query` is a run of its words without spaces.
 * A number must match a whole word, so "1" does not find shirt 17.
 * @param {string} text
 * @param {string} query
 */
export function matchesQuery(text, query) {
  const [words, terms] = [tokenize(text), tokenize(query)];
  if (!terms.length) return text.includes(query.trim());
  return terms.every((term) =>
    /^\d+$/.test(term) ? words.includes(term) : words.some((_, index) => words.slice(index).join("").startsWith(term)),
  );
}

/**
 * Return the index of the first of `labels` that begins with `query`, else of the first that matches it, else -1.
 * @param {string[]} labels
 * @param {string} query
 */
export function findBestMatch(labels, query) {
  const prefix = tokenize(query).join(" ");
  const index = prefix ? labels.findIndex((label) => tokenize(label).join(" ").startsWith(prefix)) : -1;
  return index >= 0 ? index : labels.findIndex((label) => matchesQuery(label, query));
}

// Short labels, for a graph that is too far away to show whole names.

/**
 * For each id, the fewest of its rarest words that tell it from the others.
 * @param {string[]} ids
 */
export function shortLabels(ids) {
  const words = new Map(ids.map((id) => [id, id.match(/\p{Lu}?[^\p{Lu}\p{P}\p{Z}]+|\p{Lu}+(?!\p{Ll})/gu) ?? [id]]));
  /** @type {Map<string, string[]>} */
  const owners = new Map();
  for (const [id, own] of words) for (const word of new Set(own)) owners.set(word, [...(owners.get(word) ?? []), id]);
  /** @param {string} word */
  const ownersOf = (word) => owners.get(word) ?? [];
  return new Map(
    [...words].map(([id, own]) => {
      const chosen = new Set();
      let rivals = ids;
      for (const word of own.toSorted((a, b) => ownersOf(a).length - ownersOf(b).length)) {
        const left = rivals.filter((rival) => words.get(rival)?.includes(word));
        if (left.length < rivals.length) chosen.add(word);
        rivals = left;
      }
      return [id, rivals.length === 1 && chosen.size ? own.filter((word) => chosen.has(word)).join(" ") : id];
    }),
  );
}

// Who did something. The API writes "daemon", "outside", "policy:NAME", "user:NAME", "token:ADDRESS" or "token:NAME@ADDRESS".

export const isPerson = (actor: string): boolean => /^(user|token)\b/.test(actor);

export function actorName(actor: string): string {
  return actor
    .replace(/^token:(.+)@/, "token $1 from ")
    .replace(/^token:/, "token from ")
    .replace(/^policy:/, "policy ")
    .replace(/^user:/, "")
    .replace(/^outside$/, "another program")
    .replace(/^daemon$/, "gpuwatt");
}

/** The way back from actorName. Other text stays as it is. */
function actorNamed(name: string): string {
  return name
    .replace(/^token (.+) from /i, "token:$1@")
    .replace(/^token from /i, "token:")
    .replace(/^policy /i, "policy:")
    .replace(/^another program$/i, "outside")
    .replace(/^gpuwatt$/i, "daemon");
}

/** As the daemon filters events: by the whole actor, its kind or its name. */
export function actorMatches(actor: string, wanted: string): boolean {
  const named = actor.replace(/@.*/, "");
  const spellings = [actor, named, named.replace(/:.*/, ""), named.replace(/^\w+:/, "")];
  return spellings.some((spelling) => spelling.toLowerCase() === actorNamed(wanted).toLowerCase());
}

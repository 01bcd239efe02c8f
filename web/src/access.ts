// Changes need the daemon's token. The page asks for it at the first change, and the browser keeps it.

import { ApiError, get, type RequestOptions, savedToken, send } from "./api/client";
import { live } from "./api/live";
import type { Daemon } from "./api/types";
import { DEFAULT_TOKEN_FILE, shellWord } from "./shell";
import { commandBox } from "./ui/command";
import { openDialog } from "./ui/dialog";
import { h } from "./ui/dom";
import { Cancelled, field, textInput } from "./ui/form";

function nullIfRefused(error: unknown): null {
  if (error instanceof ApiError && error.status === 401) return null;
  throw error;
}

/** Resolves with whether the reader gave a token that the daemon accepts. */
export function askForToken(toChange = false): Promise<boolean> {
  const input = textInput({ type: "password", autofocus: true });
  const toRead = live.needsToken;
  const run = async () => {
    const token = input.value.trim();
    const fitsHeader = /^[!-~]+$/.test(token);
    const daemon = fitsHeader ? await get<Daemon>("daemon", {}, { token }).catch(nullIfRefused) : null;
    if (!daemon?.token_accepted) throw new Error("That is not this daemon's token. Paste all that the command prints.");
    if (toChange && !daemon.authorized) {
      throw new Error(`That token has the role “${daemon.role}”, so it cannot make changes. Paste the daemon's own.`);
    }
    savedToken.set(token);
    live.daemon = daemon;
    live.reconnect();
  };
  const need = toRead
    ? "Reading needs a token. To see the daemon's own"
    : "Changing a cap or a policy needs the daemon's token. To see it";
  return openDialog({
    title: toRead ? "Unlock the page" : "Unlock changes",
    content: [
      h("p", {}, `${need}, run this on ${live.daemon?.hostname ?? location.hostname}:`),
      commandBox(`sudo cat ${shellWord(live.daemon?.token_file || DEFAULT_TOKEN_FILE)}`).element,
      field("Token", input, "This browser keeps it until you lock the page again."),
    ],
    submit: { label: "Unlock", run, changesNothing: true },
  });
}

export function forgetToken(): void {
  savedToken.set(null);
  if (live.daemon) live.daemon.authorized = live.daemon.token_accepted = false;
  live.reconnect();
}

/** Sends a request that needs the token. Throws Cancelled if the reader is asked for it and gives none. */
export async function change(method: string, path: string, options: RequestOptions = {}): Promise<Response> {
  try {
    if (live.daemon?.authorized) return await send(method, path, options);
  } catch (error) {
    // The token may have been replaced since the page connected.
    if (!(error instanceof ApiError) || error.status !== 401) throw error;
  }
  if (!(await askForToken(true))) throw new Cancelled();
  return send(method, path, options);
}

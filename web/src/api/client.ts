// Requests to the daemon. Addresses are relative, so the page also works under a reverse proxy's prefix.

import { Setting } from "../setting";
import { explain } from "../wording";
import type { CapResult, Problem } from "./types";

export const savedToken = new Setting("gpuwatt.token");

const TIMEOUT_MS = 30_000;

export type Query = Record<string, string | number | undefined>;

export interface RequestOptions {
  query?: Query;
  body?: unknown;
  headers?: Record<string, string>;
  /** Instead of the saved one. */
  token?: string;
  /** Instead of the timeout. */
  signal?: AbortSignal;
}

/** Its message is fit to show. The status is 0 if no answer came. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    /** Each card's outcome, for a request to all of them. */
    readonly results: CapResult[] = [],
  ) {
    super(message);
  }
}

export function apiUrl(path: string, query: Query = {}): string {
  const url = new URL(`api/v1/${path}`, document.baseURI);
  for (const [key, value] of Object.entries(query)) {
    if (value !== undefined) url.searchParams.set(key, String(value));
  }
  return url.href;
}

/** A GPU's id as a part of a path. A PCI address keeps its colons, for the sake of the curl line. */
export function gpuPath(id: string): string {
  return `gpus/${encodeURIComponent(id).replaceAll("%3A", ":")}`;
}

function authorization(token: string | null): Record<string, string> {
  return token ? { Authorization: `Bearer ${token}` } : {};
}

export async function send(method: string, path: string, options: RequestOptions = {}): Promise<Response> {
  const response = await fetch(apiUrl(path, options.query), {
    method,
    headers: { ...authorization(options.token ?? savedToken.get()), ...options.headers },
    body: options.body === undefined ? null : JSON.stringify(options.body),
    signal: options.signal ?? AbortSignal.timeout(TIMEOUT_MS),
    cache: "no-store",
  }).catch(() => {
    const doubt = method === "GET" ? "" : ", so it is not known whether the change was made";
    throw new ApiError(0, `The daemon did not answer${doubt}. Check that gpuwattd is running, and try again.`);
  });
  if (response.ok) return response;
  const problem = (await response.json().catch(() => null)) as Problem | null;
  const message = problem?.detail
    ? explain(problem.detail, problem.why)
    : `The server answered with status ${response.status}.`;
  throw new ApiError(response.status, message, problem?.results);
}

export async function get<T>(path: string, query: Query = {}, options: RequestOptions = {}): Promise<T> {
  const response = await send("GET", path, { ...options, query });
  return (await response.json()) as T;
}

/** What /healthz complains of. It lists that with status 503, so the status is no error here. */
export async function getProblems(): Promise<Problem[]> {
  const headers = authorization(savedToken.get());
  const response = await fetch("healthz", { headers, cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) });
  return ((await response.json()) as { problems: Problem[] }).problems;
}

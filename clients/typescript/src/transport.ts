import type { FileData, Schemas } from "./types.js";

export interface ClientOptions {
  /** From `precontext keys create`. It decides the namespace. */
  key: string;
  /** By default http://127.0.0.1:8400. */
  url?: string;
  fetch?: typeof fetch;
  /** How often a call that gets a 429 is sent again, after the pause that it asks for. By default 3. */
  retries?: number;
}

export interface CallOptions {
  signal?: AbortSignal;
}

const LONGEST_PAUSE_SECONDS = 60;

/** Every failure but an abort. Without an answer from the service, `status` is 0. */
export class PrecontextError extends Error {
  override readonly name = "PrecontextError";
  /** The name of the library's exception, such as "InvalidInput" or "NotFound". */
  readonly type: string;
  /** Whether the same call may succeed later. */
  readonly retryable: boolean;
  /** Of a batch of events: why each refused one was refused, by its position. */
  readonly refused: Record<string, string>;
  /** How long the service asked to be left alone. */
  retryAfterSeconds?: number;

  constructor(
    readonly status: number,
    problem: Pick<Schemas["Problem"], "type" | "message"> & Partial<Schemas["Problem"]>,
    cause?: unknown,
  ) {
    super(problem.message, { cause });
    this.type = problem.type;
    this.retryable = problem.retryable ?? false;
    this.refused = problem.refused ?? {};
  }
}

export class Transport {
  readonly #url: string;
  readonly #key: string;
  readonly #fetch: typeof fetch;
  readonly #retries: number;

  constructor(options: ClientOptions) {
    if (!options.key) throw invalid("Pass a key. `precontext keys create` makes one.");
    this.#key = options.key.trim();
    this.#url = (options.url ?? "http://127.0.0.1:8400").replace(/\/+$/, "");
    this.#fetch = options.fetch ?? ((...args) => fetch(...args));
    this.#retries = options.retries ?? 3;
  }

  /** `rest` says where the arguments go that the path doesn't take. */
  protected async call<Result>(
    method: string,
    template: string,
    rest: "json" | "query" | "file",
    args: object,
    options: CallOptions = {},
  ): Promise<Result> {
    const others: Record<string, unknown> = { ...args };
    let path = template.replace(/\{(\w+)\}/g, (_, name: string) => segment(name, take(others, name)));
    const headers: Record<string, string> = { authorization: `Bearer ${this.#key}` };
    let body: FileData | undefined;
    if (rest === "json") {
      checkFilter(others.where, "where");
      headers["content-type"] = "application/json";
      body = JSON.stringify(Array.isArray(args) ? args : others);
    } else {
      if (rest === "file") body = take(others, "data") as FileData;
      path += query(others);
    }

    const request = { method, headers, body, signal: options.signal } as RequestInit;
    for (let retried = 0; ; retried++) {
      try {
        return await this.#send<Result>(path, request);
      } catch (error) {
        // A request that got a 429 is safe to repeat, a write too.
        const seconds = error instanceof PrecontextError && error.status === 429 && error.retryAfterSeconds;
        if (!seconds || seconds > LONGEST_PAUSE_SECONDS || retried >= this.#retries) throw error;
        // Calls that were refused together must not come back together.
        await pause(seconds * (1 + Math.random() / 2), options.signal);
      }
    }
  }

  async #send<Result>(path: string, request: RequestInit): Promise<Result> {
    let response: Response, text: string;
    try {
      response = await this.#fetch(this.#url + path, request);
      text = await response.text();
    } catch (cause) {
      if (request.signal?.aborted) throw cause;
      const message = `${this.#url} doesn't answer. Check that \`precontext serve\` runs there.`;
      throw new PrecontextError(0, { type: "Unavailable", message, retryable: true }, cause);
    }
    const { status } = response;
    const answer = parsed(text);
    if (status < 300 && answer !== undefined) return answer as Result;
    const problem = (answer as Partial<Schemas["ErrorBody"]> | undefined)?.error;
    const message = `The answer (${status}) is not precontext's. Check the url, and any proxy.`;
    const unknown = { type: "Unavailable", message, retryable: status >= 500 || status === 429 };
    const error = new PrecontextError(status, problem?.type ? problem : unknown);
    error.retryAfterSeconds = Number(response.headers.get("retry-after")) || undefined;
    throw error;
  }
}

function pause(seconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, seconds * 1000);
    signal?.addEventListener("abort", abort, { once: true });
  });
}

function take(args: Record<string, unknown>, name: string): unknown {
  const value = args[name];
  delete args[name];
  return value;
}

function segment(name: string, value: unknown): string {
  const id = String(value ?? "");
  // fetch would resolve dots, however they are escaped, and so reach another route.
  if (["", ".", ".."].includes(id) || /\p{Surrogate}/u.test(id)) {
    throw invalid(`${name} can't be ${JSON.stringify(value)} in a path. Use another id.`);
  }
  return encodeURIComponent(id);
}

/** JSON drops what is undefined, and a filter without its condition would admit everything. */
function checkFilter(filter: unknown, name: string): void {
  if (typeof filter !== "object" || filter === null) return;
  for (const [key, value] of Object.entries(filter)) {
    if (value === undefined) throw invalid(`${name}.${key} is undefined. Give it a value.`);
    checkFilter(value, `${name}.${key}`);
  }
}

function query(args: Record<string, unknown>): string {
  const pairs = Object.entries(args)
    .filter(([, value]) => value != null)
    .map(([name, value]): [string, string] => [
      name,
      typeof value === "string" ? value : JSON.stringify(value),
    ]);
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function invalid(message: string): PrecontextError {
  return new PrecontextError(0, { type: "InvalidInput", message });
}

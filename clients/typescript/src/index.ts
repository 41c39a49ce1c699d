export { Precontext } from "./generated/methods.js";
export { PrecontextError, type CallOptions, type ClientOptions } from "./transport.js";
export type { Arguments, Event, Result, Schemas } from "./types.js";

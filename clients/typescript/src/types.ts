import type { components, operations } from "./generated/schema.js";

/** The service's models by name, such as `Schemas["Hit"]`. */
export type Schemas = components["schemas"];

export type Event = Schemas["Event"];
export type Events = Event | Event[];
export type FileData = Uint8Array | ArrayBuffer | Blob | string;

type OrNothing<T> = [NonNullable<T>] extends [never] ? unknown : NonNullable<T>;

type Body<Content> = Content extends { content: { "application/json": infer Json } }
  ? Json
  : Content extends { content: { "application/octet-stream": unknown } }
    ? { data: FileData }
    : unknown;

/** An operation's path, query and body as one object, with the library's names. */
export type Arguments<Name extends keyof operations> = object &
  OrNothing<operations[Name]["parameters"]["path"]> &
  OrNothing<operations[Name]["parameters"]["query"]> &
  Body<OrNothing<operations[Name]["requestBody"]>>;

export type Result<Name extends keyof operations> = operations[Name]["responses"] extends
  | { 200: { content: { "application/json": infer Json } } }
  | { 202: { content: { "application/json": infer Json } } }
  ? Json
  : never;

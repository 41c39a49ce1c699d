// Writes openapi.json and src/generated/ from the installed precontext. PYTHON names its interpreter.
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import openapiTS, { astToString } from "openapi-typescript";

const NOTICE = "// Written by `npm run generate`. Don't edit.\n\n";

function method(path, verb, { operationId, description, parameters = [], requestBody }) {
  const name = operationId.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  const takesFile = requestBody?.content["application/octet-stream"];
  const rest = takesFile ? "file" : ["post", "put"].includes(verb) ? "json" : "query";
  const isOptional = !requestBody?.required && !parameters.some((each) => each.required);
  const type = operationId === "publish" ? "Events" : `Arguments<"${operationId}">`;
  const comment = description ? `  /** ${description.replace(/\s+/g, " ")} */\n` : "";
  return `${comment}  ${name}(args: ${type}${isOptional ? " = {}" : ""}, options?: CallOptions) {
    return this.call<Result<"${operationId}">>("${verb.toUpperCase()}", "${path}", "${rest}", args, options);
  }`;
}

const printed = execFileSync(process.env.PYTHON ?? "python", ["-m", "precontext", "openapi"]);
const whole = JSON.parse(printed);
// The API is what needs a key under /v1/, and the probes.
const paths = Object.entries(whole.paths).filter(([path]) => /^\/(v1\/|health|ready)/.test(path));
const methods = paths.flatMap(([path, verbs]) =>
  Object.entries(verbs).map(([verb, operation]) => method(path, verb, operation)),
);
// openapi-typescript types a JSON value in the query as a string, but the client encodes it.
const decoded = JSON.parse(printed, (_, value) =>
  value?.in === "query" && value.content ? { ...value, ...value.content["application/json"] } : value,
);
const types = await openapiTS(decoded, { defaultNonNullable: false });

mkdirSync("src/generated", { recursive: true });
writeFileSync("openapi.json", `${JSON.stringify(whole, null, 1)}\n`);
writeFileSync("src/generated/schema.ts", NOTICE + astToString(types));
writeFileSync(
  "src/generated/methods.ts",
  `${NOTICE}import { Transport, type CallOptions } from "../transport.js";
import type { Arguments, Events, Result } from "../types.js";

export class Precontext extends Transport {
${methods.join("\n\n")}
}
`,
);

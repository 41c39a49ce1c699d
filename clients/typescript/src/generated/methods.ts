// Written by `npm run generate`. Don't edit.

import { Transport, type CallOptions } from "../transport.js";
import type { Arguments, Events, Result } from "../types.js";

export class Precontext extends Transport {
  /** The process answers. */
  health(args: Arguments<"health"> = {}, options?: CallOptions) {
    return this.call<Result<"health">>("GET", "/health", "query", args, options);
  }

  /** PostgreSQL answers, and has this release's tables. Requests need nothing else. */
  ready(args: Arguments<"ready"> = {}, options?: CallOptions) {
    return this.call<Result<"ready">>("GET", "/ready", "query", args, options);
  }

  /** A prompt within the budget. Without a query, it goes on from the last user message. `to_openai` and `to_anthropic` are true, or options for that provider's request. The answer then has the whole request in `openai` or `anthropic`. */
  assemble(args: Arguments<"assemble"> = {}, options?: CallOptions) {
    return this.call<Result<"assemble">>("POST", "/v1/assemble", "json", args, options);
  }

  /** Run one of a reply's `tool_calls` within a prompt's `scope`, as `Context.call_tool` does. */
  answerToolCall(args: Arguments<"answer_tool_call">, options?: CallOptions) {
    return this.call<Result<"answer_tool_call">>("POST", "/v1/tool_calls", "json", args, options);
  }

  /** The best passages of the documents or, given a conversation or a user, of messages. */
  search(args: Arguments<"search">, options?: CallOptions) {
    return this.call<Result<"search">>("POST", "/v1/search", "json", args, options);
  }

  /** Run a tool over the whole namespace. A model's calls go to `Context.call_tool`. */
  callTool(args: Arguments<"call_tool">, options?: CallOptions) {
    return this.call<Result<"call_tool">>("POST", "/v1/call_tool", "json", args, options);
  }

  /** The stored summary, in the largest size that fits. */
  summary(args: Arguments<"summary"> = {}, options?: CallOptions) {
    return this.call<Result<"summary">>("POST", "/v1/summary", "json", args, options);
  }

  /** What matters most in a log, JSON or prose, in at most `max_tokens`. */
  compact(args: Arguments<"compact">, options?: CallOptions) {
    return this.call<Result<"compact">>("POST", "/v1/compact", "json", args, options);
  }

  /** The prompt tokens of a chat request. */
  countTokens(args: Arguments<"count_tokens">, options?: CallOptions) {
    return this.call<Result<"count_tokens">>("POST", "/v1/count_tokens", "json", args, options);
  }

  /** A `budget` that keeps 15% of the model's window for its answer. */
  budgetForModel(args: Arguments<"budget_for_model">, options?: CallOptions) {
    return this.call<Result<"budget_for_model">>("POST", "/v1/budget_for_model", "json", args, options);
  }

  listDocuments(args: Arguments<"list_documents"> = {}, options?: CallOptions) {
    return this.call<Result<"list_documents">>("GET", "/v1/documents", "query", args, options);
  }

  /** Each has the arguments of `add_document`. All are accepted, or none. */
  addDocuments(args: Arguments<"add_documents">, options?: CallOptions) {
    return this.call<Result<"add_documents">>("POST", "/v1/documents", "json", args, options);
  }

  getDocument(args: Arguments<"get_document">, options?: CallOptions) {
    return this.call<Result<"get_document">>("GET", "/v1/documents/{id}", "query", args, options);
  }

  /** Add or replace a document: `text`, or `data` with a `filename`. */
  addDocument(args: Arguments<"add_document">, options?: CallOptions) {
    return this.call<Result<"add_document">>("PUT", "/v1/documents/{id}", "json", args, options);
  }

  deleteDocument(args: Arguments<"delete_document">, options?: CallOptions) {
    return this.call<Result<"delete_document">>("DELETE", "/v1/documents/{id}", "query", args, options);
  }

  /** Add or replace a document. Without `filename` and `format`, the id is the file's name. */
  uploadDocument(args: Arguments<"upload_document">, options?: CallOptions) {
    return this.call<Result<"upload_document">>("PUT", "/v1/uploads/documents/{id}", "file", args, options);
  }

  /** In order, as they were added, each with its id, created_at and pinned. */
  messages(args: Arguments<"messages">, options?: CallOptions) {
    return this.call<Result<"messages">>("GET", "/v1/conversations/{conversation}/messages", "query", args, options);
  }

  /** Append OpenAI chat messages. One with a known id and new content is an edit. */
  addMessages(args: Arguments<"add_messages">, options?: CallOptions) {
    return this.call<Result<"add_messages">>("POST", "/v1/conversations/{conversation}/messages", "json", args, options);
  }

  deleteMessage(args: Arguments<"delete_message">, options?: CallOptions) {
    return this.call<Result<"delete_message">>("DELETE", "/v1/conversations/{conversation}/messages/{id}", "query", args, options);
  }

  /** Keep a message in the conversation's prompts. */
  pin(args: Arguments<"pin">, options?: CallOptions) {
    return this.call<Result<"pin">>("PUT", "/v1/conversations/{conversation}/messages/{id}/pin", "json", args, options);
  }

  unpin(args: Arguments<"unpin">, options?: CallOptions) {
    return this.call<Result<"unpin">>("DELETE", "/v1/conversations/{conversation}/messages/{id}/pin", "query", args, options);
  }

  deleteConversation(args: Arguments<"delete_conversation">, options?: CallOptions) {
    return this.call<Result<"delete_conversation">>("DELETE", "/v1/conversations/{id}", "query", args, options);
  }

  /** What stands in the user's memory, newest first. */
  memories(args: Arguments<"memories">, options?: CallOptions) {
    return this.call<Result<"memories">>("GET", "/v1/users/{user}/memories", "query", args, options);
  }

  /** Add a fact to the user's memory. One with a known id replaces the earlier. */
  remember(args: Arguments<"remember">, options?: CallOptions) {
    return this.call<Result<"remember">>("POST", "/v1/users/{user}/memories", "json", args, options);
  }

  forget(args: Arguments<"forget">, options?: CallOptions) {
    return this.call<Result<"forget">>("DELETE", "/v1/users/{user}/memories/{id}", "query", args, options);
  }

  /** Erase the user's conversations, their memory, and everything derived from them. */
  deleteUser(args: Arguments<"delete_user">, options?: CallOptions) {
    return this.call<Result<"delete_user">>("DELETE", "/v1/users/{id}", "query", args, options);
  }

  listDatasets(args: Arguments<"list_datasets"> = {}, options?: CallOptions) {
    return this.call<Result<"list_datasets">>("GET", "/v1/datasets", "query", args, options);
  }

  /** Add or replace a table: `rows`, or `data` with a `format`. */
  addDataset(args: Arguments<"add_dataset">, options?: CallOptions) {
    return this.call<Result<"add_dataset">>("PUT", "/v1/datasets/{id}", "json", args, options);
  }

  deleteDataset(args: Arguments<"delete_dataset">, options?: CallOptions) {
    return this.call<Result<"delete_dataset">>("DELETE", "/v1/datasets/{id}", "query", args, options);
  }

  /** Creates the dataset if need be. A batch with a `batch_id` counts once however often it is sent; one without counts every time, as equal rows may be different events. */
  appendRows(args: Arguments<"append_rows">, options?: CallOptions) {
    return this.call<Result<"append_rows">>("POST", "/v1/datasets/{id}/rows", "json", args, options);
  }

  /** The table's size, and each column's kind and statistics, as a prompt shows them. */
  profile(args: Arguments<"profile">, options?: CallOptions) {
    return this.call<Result<"profile">>("GET", "/v1/datasets/{id}/profile", "query", args, options);
  }

  /** The shape of a dataset's series. With any of the options, it reads the rows. */
  chart(args: Arguments<"chart">, options?: CallOptions) {
    return this.call<Result<"chart">>("POST", "/v1/datasets/{id}/chart", "json", args, options);
  }

  /** Add or replace a table. Without `format`, the id is the file's name. */
  uploadDataset(args: Arguments<"upload_dataset">, options?: CallOptions) {
    return this.call<Result<"upload_dataset">>("PUT", "/v1/uploads/datasets/{id}", "file", args, options);
  }

  /** Anthropic's reply as a message for `add_messages`, with its tool calls and thinking. */
  fromAnthropic(args: Arguments<"from_anthropic">, options?: CallOptions) {
    return this.call<Result<"from_anthropic">>("POST", "/v1/from_anthropic", "json", args, options);
  }

  /** Record the provider's response to a `context` from `assemble`. Leave it out for a failure. */
  recordUsage(args: Arguments<"record_usage">, options?: CallOptions) {
    return this.call<Result<"record_usage">>("POST", "/v1/record_usage", "json", args, options);
  }

  /** The namespace's recorded requests, by model. A duration counts back from now. */
  usage(args: Arguments<"usage"> = {}, options?: CallOptions) {
    return this.call<Result<"usage">>("POST", "/v1/usage", "json", args, options);
  }

  /** Wait for the namespace's events and jobs accepted so far, and the jobs that follow. Raises JobFailed, once for each failure, if one of those or of this client's has failed. */
  wait(args: Arguments<"wait"> = {}, options?: CallOptions) {
    return this.call<Result<"wait">>("POST", "/v1/wait", "json", args, options);
  }

  /** Newest first. For the next page, pass the last id as `before`. */
  listJobs(args: Arguments<"list_jobs"> = {}, options?: CallOptions) {
    return this.call<Result<"list_jobs">>("GET", "/v1/jobs", "query", args, options);
  }

  /** Return once these jobs are done. A failure is a 409 with its cause, a timeout a 408. */
  waitForJobs(args: Arguments<"wait_for_jobs">, options?: CallOptions) {
    return this.call<Result<"wait_for_jobs">>("POST", "/v1/jobs/wait", "json", args, options);
  }

  getJob(args: Arguments<"get_job">, options?: CallOptions) {
    return this.call<Result<"get_job">>("GET", "/v1/jobs/{id}", "query", args, options);
  }

  /** Queue a failed job again. */
  retryJob(args: Arguments<"retry_job">, options?: CallOptions) {
    return this.call<Result<"retry_job">>("POST", "/v1/jobs/{id}/retry", "json", args, options);
  }

  /** Apply events in order. One with a known `source` and `id`, here or on the bus, is skipped. If any is refused, the answer is a 422 that lists them in `error.refused`. The rest are stored. */
  publish(args: Events, options?: CallOptions) {
    return this.call<Result<"publish">>("POST", "/v1/events", "json", args, options);
  }
}

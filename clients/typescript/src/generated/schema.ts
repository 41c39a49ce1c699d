// Written by `npm run generate`. Don't edit.

export interface paths {
    "/health": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Health
         * @description The process answers.
         */
        get: operations["health"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/ready": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Ready
         * @description PostgreSQL answers, and has this release's tables. Requests need nothing else.
         */
        get: operations["ready"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/assemble": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * @description A prompt within the budget. Without a query, it goes on from the last user message.
         *
         *     `to_openai` and `to_anthropic` are true, or options for that provider's request. The answer
         *     then has the whole request in `openai` or `anthropic`.
         */
        post: operations["assemble"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/tool_calls": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** @description Run one of a reply's `tool_calls` within a prompt's `scope`, as `Context.call_tool` does. */
        post: operations["answer_tool_call"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/search": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** @description The best passages of the documents or, given a conversation or a user, of messages. */
        post: operations["search"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/call_tool": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** @description Run a tool over the whole namespace. A model's calls go to `Context.call_tool`. */
        post: operations["call_tool"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/summary": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** @description The stored summary, in the largest size that fits. */
        post: operations["summary"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/compact": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** @description What matters most in a log, JSON or prose, in at most `max_tokens`. */
        post: operations["compact"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/count_tokens": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** @description The prompt tokens of a chat request. */
        post: operations["count_tokens"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/budget_for_model": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** @description A `budget` that keeps 15% of the model's window for its answer. */
        post: operations["budget_for_model"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/documents": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["list_documents"];
        put?: never;
        /** @description Each has the arguments of `add_document`. All are accepted, or none. */
        post: operations["add_documents"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/documents/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["get_document"];
        /** @description Add or replace a document: `text`, or `data` with a `filename`. */
        put: operations["add_document"];
        post?: never;
        delete: operations["delete_document"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/uploads/documents/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        /** @description Add or replace a document. Without `filename` and `format`, the id is the file's name. */
        put: operations["upload_document"];
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/conversations/{conversation}/messages": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** @description In order, as they were added, each with its id, created_at and pinned. */
        get: operations["messages"];
        put?: never;
        /** @description Append OpenAI chat messages. One with a known id and new content is an edit. */
        post: operations["add_messages"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/conversations/{conversation}/messages/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        delete: operations["delete_message"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/conversations/{conversation}/messages/{id}/pin": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        /** @description Keep a message in the conversation's prompts. */
        put: operations["pin"];
        post?: never;
        delete: operations["unpin"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/conversations/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        delete: operations["delete_conversation"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{user}/memories": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** @description What stands in the user's memory, newest first. */
        get: operations["memories"];
        put?: never;
        /** @description Add a fact to the user's memory. One with a known id replaces the earlier. */
        post: operations["remember"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{user}/memories/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        delete: operations["forget"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        /** @description Erase the user's conversations, their memory, and everything derived from them. */
        delete: operations["delete_user"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/datasets": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["list_datasets"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/datasets/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        /** @description Add or replace a table: `rows`, or `data` with a `format`. */
        put: operations["add_dataset"];
        post?: never;
        delete: operations["delete_dataset"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/datasets/{id}/rows": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * @description Creates the dataset if need be. A batch with a `batch_id` counts once however often it
         *     is sent; one without counts every time, as equal rows may be different events.
         */
        post: operations["append_rows"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/datasets/{id}/profile": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** @description The table's size, and each column's kind and statistics, as a prompt shows them. */
        get: operations["profile"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/datasets/{id}/chart": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** @description The shape of a dataset's series. With any of the options, it reads the rows. */
        post: operations["chart"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/uploads/datasets/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        /** @description Add or replace a table. Without `format`, the id is the file's name. */
        put: operations["upload_dataset"];
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/from_anthropic": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** @description Anthropic's reply as a message for `add_messages`, with its tool calls and thinking. */
        post: operations["from_anthropic"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/record_usage": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** @description Record the provider's response to a `context` from `assemble`. Leave it out for a failure. */
        post: operations["record_usage"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/usage": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** @description The namespace's recorded requests, by model. A duration counts back from now. */
        post: operations["usage"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/structured": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * @description Ask the configured model for an answer that fits a JSON Schema or a pydantic model.
         *
         *     With several samples, the commonest valid answer wins. If none is valid even after its
         *     repairs, the result has only text. Raises ModelError if there is no reply at all.
         */
        post: operations["structured"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/model_status": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** @description How the model's summaries fared in the checks, and what has been spent on calls. */
        post: operations["model_status"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/wait": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * @description Wait for the namespace's events and jobs accepted so far, and the jobs that follow.
         *
         *     Raises JobFailed, once for each failure, if one of those or of this client's has failed.
         */
        post: operations["wait"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/jobs": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** @description Newest first. For the next page, pass the last id as `before`. */
        get: operations["list_jobs"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/jobs/wait": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** @description Return once these jobs are done. A failure is a 409 with its cause, a timeout a 408. */
        post: operations["wait_for_jobs"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/jobs/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["get_job"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/jobs/{id}/retry": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** @description Queue a failed job again. */
        post: operations["retry_job"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/events": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * @description Apply events in order. One with a known `source` and `id`, here or on the bus, is skipped.
         *
         *     If any is refused, the answer is a 422 that lists them in `error.refused`. The rest are stored.
         */
        post: operations["publish"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
}
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        /**
         * Accepted
         * @description The write is stored. These jobs finish it; one that needs none has no ids.
         */
        Accepted: {
            ids: number[];
        };
        /**
         * Budget
         * @description Ceilings, in tokens. The prompt never passes `total`; a slot of 0 is left out.
         */
        "Budget-Input": {
            /** @default 16000 */
            total?: number;
            /** @default 1000 */
            task?: number;
            /** @default 1500 */
            system?: number;
            /** @default 1000 */
            memory?: number;
            /** @default 3000 */
            recall?: number;
            /** @default 3000 */
            history?: number;
            /** @default 6500 */
            tool?: number;
        };
        /**
         * Budget
         * @description Ceilings, in tokens. The prompt never passes `total`; a slot of 0 is left out.
         */
        "Budget-Output": {
            /** @default 16000 */
            total: number;
            /** @default 1000 */
            task: number;
            /** @default 1500 */
            system: number;
            /** @default 1000 */
            memory: number;
            /** @default 3000 */
            recall: number;
            /** @default 3000 */
            history: number;
            /** @default 6500 */
            tool: number;
        };
        /** ById */
        ById: {
            id: string;
        };
        /** CachePrefix */
        CachePrefix: {
            /** @default 0 */
            messages: number;
            /** @default 0 */
            tokens: number;
            /** @default null */
            min_tokens: number | null;
            /** @default [] */
            breakpoints: number[];
            /** @default  */
            key: string;
        };
        /**
         * CallUsage
         * @description As the provider counts it.
         */
        CallUsage: {
            model: string;
            calls: number;
            failed_calls: number;
            /** @default 0 */
            input_tokens: number;
            /** @default 0 */
            output_tokens: number;
            /** @default 0 */
            cached_tokens: number;
        };
        /** Chart */
        Chart: {
            text: string;
            points: {
                [key: string]: [
                    string,
                    number
                ][];
            };
        };
        /** Citation */
        Citation: {
            citation: number;
            document_id: string;
            start_char: number | null;
        };
        /** ContentPart */
        ContentPart: {
            type: string;
            /** @default null */
            text?: string | null;
        } & {
            [key: string]: unknown;
        };
        /**
         * DatasetInfo
         * @description `status` and `error` are those of the newest writes; the rest is what readers see.
         */
        DatasetInfo: {
            id: string;
            /** @enum {string} */
            status: "queued" | "running" | "done" | "failed";
            error: string | null;
            rows: number;
            columns: {
                [key: string]: string;
            };
            notes: string[];
        };
        /** Document */
        Document: {
            id: string;
            title: string | null;
            metadata: {
                [key: string]: unknown;
            };
            /** @enum {string} */
            status: "queued" | "running" | "done" | "failed";
            error: string | null;
            job_id: number;
            passages: number;
            text: string | null;
        };
        /** DocumentBatch */
        DocumentBatch: {
            documents: components["schemas"]["NewDocument"][];
        };
        /**
         * DocumentInfo
         * @description `status`, `error` and `job_id` are the newest write's; the rest is what readers see.
         */
        DocumentInfo: {
            id: string;
            title: string | null;
            metadata: {
                [key: string]: unknown;
            };
            /** @enum {string} */
            status: "queued" | "running" | "done" | "failed";
            error: string | null;
            job_id: number;
            passages: number;
        };
        /** ErrorBody */
        ErrorBody: {
            error: components["schemas"]["Problem"];
        };
        Event: {
            /** @constant */
            specversion: "1.0";
            id: string;
            source: string;
            /** @constant */
            type: "precontext.add_document";
            /** @default null */
            time?: string | null;
            data: components["schemas"]["NewDocument"];
        } | {
            /** @constant */
            specversion: "1.0";
            id: string;
            source: string;
            /** @constant */
            type: "precontext.add_documents";
            /** @default null */
            time?: string | null;
            data: components["schemas"]["DocumentBatch"];
        } | {
            /** @constant */
            specversion: "1.0";
            id: string;
            source: string;
            /** @constant */
            type: "precontext.delete_document";
            /** @default null */
            time?: string | null;
            data: components["schemas"]["ById"];
        } | {
            /** @constant */
            specversion: "1.0";
            id: string;
            source: string;
            /** @constant */
            type: "precontext.add_messages";
            /** @default null */
            time?: string | null;
            data: components["schemas"]["MessageBatch"];
        } | {
            /** @constant */
            specversion: "1.0";
            id: string;
            source: string;
            /** @constant */
            type: "precontext.delete_message";
            /** @default null */
            time?: string | null;
            data: components["schemas"]["MessageReference"];
        } | {
            /** @constant */
            specversion: "1.0";
            id: string;
            source: string;
            /** @constant */
            type: "precontext.pin";
            /** @default null */
            time?: string | null;
            data: components["schemas"]["MessageReference"];
        } | {
            /** @constant */
            specversion: "1.0";
            id: string;
            source: string;
            /** @constant */
            type: "precontext.unpin";
            /** @default null */
            time?: string | null;
            data: components["schemas"]["MessageReference"];
        } | {
            /** @constant */
            specversion: "1.0";
            id: string;
            source: string;
            /** @constant */
            type: "precontext.delete_conversation";
            /** @default null */
            time?: string | null;
            data: components["schemas"]["ById"];
        } | {
            /** @constant */
            specversion: "1.0";
            id: string;
            source: string;
            /** @constant */
            type: "precontext.add_dataset";
            /** @default null */
            time?: string | null;
            data: components["schemas"]["NewDataset"];
        } | {
            /** @constant */
            specversion: "1.0";
            id: string;
            source: string;
            /** @constant */
            type: "precontext.append_rows";
            /** @default null */
            time?: string | null;
            data: components["schemas"]["RowBatch"];
        } | {
            /** @constant */
            specversion: "1.0";
            id: string;
            source: string;
            /** @constant */
            type: "precontext.delete_dataset";
            /** @default null */
            time?: string | null;
            data: components["schemas"]["ById"];
        } | {
            /** @constant */
            specversion: "1.0";
            id: string;
            source: string;
            /** @constant */
            type: "precontext.remember";
            /** @default null */
            time?: string | null;
            data: components["schemas"]["NewMemory"];
        } | {
            /** @constant */
            specversion: "1.0";
            id: string;
            source: string;
            /** @constant */
            type: "precontext.forget";
            /** @default null */
            time?: string | null;
            data: components["schemas"]["MemoryReference"];
        } | {
            /** @constant */
            specversion: "1.0";
            id: string;
            source: string;
            /** @constant */
            type: "precontext.delete_user";
            /** @default null */
            time?: string | null;
            data: components["schemas"]["ById"];
        } | {
            /** @constant */
            specversion: "1.0";
            id: string;
            source: string;
            /** @constant */
            type: "precontext.record_usage";
            /** @default null */
            time?: string | null;
            data: components["schemas"]["NewUsage"];
        };
        /** FunctionCall */
        FunctionCall: {
            name: string;
            /** @default {} */
            arguments?: string;
        } & {
            [key: string]: unknown;
        };
        /**
         * Hit
         * @description A passage of a document or of a message. Its text is the source's `[start_char:end_char]`.
         */
        Hit: {
            text: string;
            score: number;
            start_char: number;
            end_char: number;
            /** @default null */
            document_id: string | null;
            /** @default null */
            title: string | null;
            /** @default null */
            heading: string | null;
            /** @default null */
            page: number | null;
            metadata: {
                [key: string]: unknown;
            };
            /** @default null */
            conversation: string | null;
            /** @default null */
            message_id: string | null;
        };
        /** JobRecord */
        JobRecord: {
            id: number;
            kind: string;
            subject: string;
            /** @enum {string} */
            status: "queued" | "running" | "done" | "failed";
            failures: number;
            error: string | null;
            /** Format: date-time */
            created_at: string;
            finished_at: string | null;
        };
        /**
         * Lag
         * @description What was accepted but is not yet processed. False when there is nothing.
         */
        Lag: {
            /** @default 0 */
            documents: number;
            /** @default 0 */
            messages: number;
            /** @default 0 */
            summary: number;
            /** @default 0 */
            datasets: number;
        };
        /**
         * Margin
         * @description How far a model's true counts have passed our estimates. Prompts stay that much shorter.
         */
        Margin: {
            /** @default 1 */
            factor: number;
            /** @default 0 */
            version: number;
        };
        /**
         * Memory
         * @description A lasting fact about a user. One from `remember` has no source message.
         */
        Memory: {
            id: string;
            text: string;
            /** @enum {string} */
            kind: "identity" | "preference" | "constraint" | "todo" | "conclusion" | "request" | "remark";
            /** Format: date-time */
            created_at: string;
            conversation: string | null;
            message_id: string | null;
        };
        /** MemoryReference */
        MemoryReference: {
            user: string;
            id: string;
        };
        /** MessageBatch */
        MessageBatch: {
            conversation: string;
            messages: components["schemas"]["NewMessage"][];
            /** @default null */
            user?: string | null;
        };
        /** MessageReference */
        MessageReference: {
            conversation: string;
            id: string;
        };
        /**
         * ModelStatus
         * @description How the stored parts of summaries came about.
         */
        ModelStatus: {
            written: number;
            repaired: number;
            replaced: number;
            problems: {
                [key: string]: number;
            };
            usage: components["schemas"]["CallUsage"][];
        };
        /**
         * ModelUsage
         * @description A figure is None if no request reported what it needs.
         */
        ModelUsage: {
            requests: number;
            success_rate: number;
            input_tokens: number;
            output_tokens: number;
            cached_tokens: number;
            cache_write_tokens: number;
            cache_hit_rate: number | null;
            cost_usd: number | null;
            unpriced_requests: number;
            count_ratio: number | null;
            counted_tokens: number;
            uncompressed_tokens: number;
            outcomes: {
                [key: string]: number;
            };
            tokens_by_slot: {
                [key: string]: number;
            };
            time_to_first_token_seconds: components["schemas"]["Percentiles"] | null;
            latency_seconds: components["schemas"]["Percentiles"] | null;
            assembly_seconds: components["schemas"]["Percentiles"] | null;
            margin: components["schemas"]["Margin"];
        };
        /**
         * NewDataset
         * @description Either a file's bytes as `data` with their `format`, or `rows`. It never names a place.
         */
        NewDataset: {
            /** @default null */
            encoding?: string | null;
            /** @default null */
            delimiter?: string | null;
            /** @default null */
            sheet?: string | null;
            /** @default null */
            header_row?: number | null;
            /** @default null */
            records?: string | null;
            /** @default null */
            decimal?: ("." | ",") | null;
            /** @default null */
            day_first?: boolean | null;
            /** @default null */
            timezone?: string | null;
            /** @default [] */
            missing?: string[];
            /** @default null */
            time_column?: string | null;
            id: string;
            /** @default null */
            format?: ("csv" | "tsv" | "excel" | "parquet" | "json" | "jsonl") | null;
            /** @default null */
            data?: string | null;
            /** @default null */
            rows?: {
                [key: string]: unknown;
            }[] | null;
        };
        /**
         * NewDocument
         * @description Either `text`, or a file's bytes as `data`.
         */
        NewDocument: {
            id: string;
            /** @default null */
            text?: string | null;
            /** @default null */
            data?: string | null;
            /** @default null */
            filename?: string | null;
            /**
             * @default markdown
             * @enum {string}
             */
            format?: "text" | "markdown" | "html" | "pdf" | "docx" | "pptx" | "python" | "javascript" | "typescript" | "tsx" | "java" | "go" | "rust" | "c" | "cpp" | "csharp" | "code";
            /** @default null */
            encoding?: string | null;
            /** @default null */
            title?: string | null;
            /** @default null */
            metadata?: {
                [key: string]: unknown;
            } | null;
        };
        /** NewMemory */
        NewMemory: {
            user: string;
            text: string;
            /** @default null */
            id?: string | null;
        };
        /** NewMessage */
        NewMessage: {
            /** @enum {string} */
            role: "user" | "assistant" | "tool" | "system" | "developer";
            /** @default null */
            content?: string | components["schemas"]["ContentPart"][] | null;
            /** @default null */
            name?: string | null;
            /** @default null */
            tool_calls?: components["schemas"]["ToolCall"][] | null;
            /** @default null */
            tool_call_id?: string | null;
            id?: string;
            /** @default null */
            created_at?: string | null;
            /** @default null */
            pinned?: boolean | null;
        } & {
            [key: string]: unknown;
        };
        /** NewUsage */
        NewUsage: {
            model: string;
            id?: string;
            /** @default null */
            created_at?: string | null;
            /**
             * @default ok
             * @enum {string}
             */
            outcome?: "ok" | "truncated" | "refused" | "error" | "timeout" | "cancelled";
            /** @default null */
            input_tokens?: number | null;
            /** @default null */
            output_tokens?: number | null;
            /** @default 0 */
            cached_tokens?: number;
            /** @default 0 */
            cache_write_tokens?: number;
            /** @default null */
            cost_usd?: number | null;
            /** @default null */
            time_to_first_token_seconds?: number | null;
            /** @default null */
            latency_seconds?: number | null;
            /** @default null */
            counted_tokens?: number | null;
            /** @default {} */
            tokens_by_slot?: {
                [key: string]: number;
            };
            /** @default null */
            uncompressed_tokens?: number | null;
            /** @default null */
            assembly_seconds?: number | null;
            /** @default false */
            is_estimate?: boolean;
        };
        /**
         * OwnPassage
         * @description Text that the caller brings to a prompt.
         */
        OwnPassage: {
            text: string;
            /** @default null */
            id?: string | null;
            /** @default null */
            title?: string | null;
            /** @default null */
            metadata?: {
                [key: string]: unknown;
            } | null;
        };
        /** Percentiles */
        Percentiles: {
            p50: number;
            p95: number;
            p99: number;
        };
        /** Problem */
        Problem: {
            /** @description The name of the library's exception, such as InvalidInput. */
            type: string;
            message: string;
            /** @default false */
            retryable: boolean;
            /**
             * @description Of a batch of events: why each refused one was refused, by its position.
             * @default {}
             */
            refused: {
                [key: string]: string;
            };
        };
        /**
         * Prompt
         * @description The library's Context, and the `scope` that its tool calls run in.
         */
        Prompt: {
            messages: {
                [key: string]: unknown;
            }[];
            tools: {
                [key: string]: unknown;
            }[];
            tokens: number;
            budget: number;
            model: string;
            slots: {
                [key: string]: components["schemas"]["Slot"];
            };
            sources: components["schemas"]["Source"][];
            lag: components["schemas"]["Lag"];
            points: {
                [key: string]: {
                    [key: string]: [
                        string,
                        number
                    ][];
                };
            };
            prefix: components["schemas"]["CachePrefix"];
            /** @default false */
            is_estimate: boolean;
            margin: components["schemas"]["Margin"];
            /** @default 0 */
            uncompressed_tokens: number;
            /** @default 0 */
            assembly_seconds: number;
            scope: components["schemas"]["ToolScope"];
            openai: {
                [key: string]: unknown;
            } | null;
            anthropic: {
                [key: string]: unknown;
            } | null;
        };
        /** Published */
        Published: {
            accepted: number;
        };
        /** RowBatch */
        RowBatch: {
            id: string;
            rows: {
                [key: string]: unknown;
            }[];
            batch_id?: string;
        };
        /** Slot */
        Slot: {
            allowed: number;
            used: number;
            /** @default [] */
            compression: string[];
        };
        /**
         * Source
         * @description Where one piece of a prompt came from.
         */
        Source: {
            /** @enum {string} */
            slot: "task" | "system" | "memory" | "recall" | "history" | "tool";
            /** @enum {string} */
            kind: "document" | "overview" | "context" | "message" | "summary" | "pin" | "memory" | "dataset";
            tokens: number;
            /** @default null */
            citation: number | null;
            /** @default null */
            score: number | null;
            /** @default false */
            shortened: boolean;
            /** @default null */
            document_id: string | null;
            /** @default null */
            title: string | null;
            /** @default null */
            page: number | null;
            metadata: {
                [key: string]: unknown;
            };
            /** @default null */
            start_char: number | null;
            /** @default null */
            end_char: number | null;
            /** @default null */
            conversation: string | null;
            /** @default null */
            message_id: string | null;
            /** @default null */
            memory_id: string | null;
            /** @default null */
            dataset_id: string | null;
            /** @default null */
            created_at: string | null;
            /** @default false */
            compressed: boolean;
        };
        /**
         * Structured
         * @description A model's answer. Unless `is_valid`, there is only its `text`, and `problem` says why.
         */
        Structured: {
            value: unknown;
            text: string;
            problem: string | null;
            votes: number;
            replies: number;
        };
        /** ToolCall */
        ToolCall: {
            id: string;
            /**
             * @default function
             * @constant
             */
            type?: "function";
            function: components["schemas"]["FunctionCall"];
        } & {
            [key: string]: unknown;
        };
        /** ToolResult */
        ToolResult: {
            text: string;
            rows: unknown[][];
            /** @default false */
            is_error: boolean;
            /** @default null */
            tool_call_id: string | null;
        };
        /**
         * ToolScope
         * @description What a prompt's model may read. Send it back as it came; no part may be left out.
         */
        ToolScope: {
            where: {
                [key: string]: unknown;
            } | null;
            conversation: string | null;
            datasets: string[];
            citations: components["schemas"]["Citation"][];
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export interface operations {
    health: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Successful Response */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        [key: string]: string;
                    };
                };
            };
        };
    };
    ready: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Successful Response */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        [key: string]: string;
                    };
                };
            };
            /** @description It is not. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
        };
    };
    assemble: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": {
                    query?: string | null;
                    conversation?: string | null;
                    user?: string | null;
                    system?: string | null;
                    tools?: {
                        [key: string]: unknown;
                    }[] | null;
                    where?: {
                        [key: string]: unknown;
                    } | null;
                    context?: (string | components["schemas"]["OwnPassage"])[] | null;
                    recent?: components["schemas"]["NewMessage"][] | null;
                    /** @default true */
                    other_conversations?: boolean;
                    datasets?: string[] | null;
                    /** @default false */
                    read_source?: boolean;
                    /** @default false */
                    compress?: boolean;
                    /** @default gpt-4o */
                    model?: string;
                    budget?: number | components["schemas"]["Budget-Input"];
                    /** @default false */
                    refresh?: boolean;
                    /** @default false */
                    to_openai?: {
                        [key: string]: unknown;
                    } | boolean;
                    /** @default false */
                    to_anthropic?: {
                        [key: string]: unknown;
                    } | boolean;
                };
            };
        };
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Prompt"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    answer_tool_call: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    /** ToolCall */
                    tool_call: {
                        id: string;
                        /**
                         * @default function
                         * @constant
                         */
                        type?: "function";
                        function: components["schemas"]["FunctionCall"];
                    } & {
                        [key: string]: unknown;
                    };
                    scope: components["schemas"]["ToolScope"];
                };
            };
        };
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ToolResult"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    search: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    query: string;
                    /** @default 10 */
                    limit?: number;
                    where?: {
                        [key: string]: unknown;
                    } | null;
                    /**
                     * @default hybrid
                     * @enum {string}
                     */
                    mode?: "hybrid" | "keyword" | "vector";
                    conversation?: string | null;
                    user?: string | null;
                    /** @default false */
                    refresh?: boolean;
                };
            };
        };
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Hit"][];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    call_tool: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    name: string;
                    arguments: {
                        [key: string]: unknown;
                    } | string;
                };
            };
        };
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ToolResult"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    summary: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": {
                    document?: string | null;
                    conversation?: string | null;
                    /** @default 800 */
                    max_tokens?: number;
                };
            };
        };
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": string;
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    compact: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    content: string | {
                        [key: string]: unknown;
                    } | unknown[];
                    /** @default 800 */
                    max_tokens?: number;
                    query?: string | null;
                    keys?: string[] | null;
                    /** @default gpt-4o */
                    model?: string;
                };
            };
        };
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": string;
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    count_tokens: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    messages: {
                        [key: string]: unknown;
                    }[];
                    tools?: {
                        [key: string]: unknown;
                    }[] | null;
                    /** @default gpt-4o */
                    model?: string;
                };
            };
        };
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": number;
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    budget_for_model: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    model: string;
                    /**
                     * @default balanced
                     * @enum {string}
                     */
                    strategy?: "balanced" | "rag-priority" | "history-priority";
                    max_total?: number | null;
                };
            };
        };
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Budget-Output"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    list_documents: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["DocumentInfo"][];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    add_documents: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    documents: components["schemas"]["NewDocument"][];
                };
            };
        };
        responses: {
            /** @description The result. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Accepted"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    get_document: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Document"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    add_document: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": {
                    text?: string | null;
                    data?: string | null;
                    filename?: string | null;
                    title?: string | null;
                    metadata?: {
                        [key: string]: unknown;
                    } | null;
                    /** @enum {string} */
                    format?: "text" | "markdown" | "html" | "pdf" | "docx" | "pptx" | "python" | "javascript" | "typescript" | "tsx" | "java" | "go" | "rust" | "c" | "cpp" | "csharp" | "code";
                    encoding?: string | null;
                };
            };
        };
        responses: {
            /** @description The result. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Accepted"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    delete_document: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The result. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Accepted"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    upload_document: {
        parameters: {
            query?: {
                filename?: string | null;
                title?: string | null;
                metadata?: {
                    [key: string]: unknown;
                };
                format?: "text" | "markdown" | "html" | "pdf" | "docx" | "pptx" | "python" | "javascript" | "typescript" | "tsx" | "java" | "go" | "rust" | "c" | "cpp" | "csharp" | "code";
                encoding?: string | null;
            };
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/octet-stream": string;
            };
        };
        responses: {
            /** @description The result. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Accepted"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    messages: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                conversation: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        [key: string]: unknown;
                    }[];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    add_messages: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                conversation: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    messages: components["schemas"]["NewMessage"][];
                    user?: string | null;
                };
            };
        };
        responses: {
            /** @description The result. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Accepted"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    delete_message: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                conversation: string;
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The result. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Accepted"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    pin: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                conversation: string;
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The result. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Accepted"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    unpin: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                conversation: string;
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The result. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Accepted"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    delete_conversation: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The result. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Accepted"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    memories: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Memory"][];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    remember: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    text: string;
                    id?: string | null;
                };
            };
        };
        responses: {
            /** @description The result. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Accepted"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    forget: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: string;
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The result. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Accepted"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    delete_user: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The result. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Accepted"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    list_datasets: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["DatasetInfo"][];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    add_dataset: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": {
                    data?: string | null;
                    format?: ("csv" | "tsv" | "excel" | "parquet" | "json" | "jsonl") | null;
                    rows?: {
                        [key: string]: unknown;
                    }[] | null;
                    encoding?: string | null;
                    delimiter?: string | null;
                    sheet?: string | null;
                    header_row?: number | null;
                    records?: string | null;
                    decimal?: ("." | ",") | null;
                    day_first?: boolean | null;
                    timezone?: string | null;
                    missing?: string[];
                    time_column?: string | null;
                };
            };
        };
        responses: {
            /** @description The result. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Accepted"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    delete_dataset: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The result. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Accepted"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    append_rows: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    rows: {
                        [key: string]: unknown;
                    }[];
                    batch_id?: string;
                };
            };
        };
        responses: {
            /** @description The result. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Accepted"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    profile: {
        parameters: {
            query?: {
                max_tokens?: number;
            };
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": string;
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    chart: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": {
                    /** @default 2000 */
                    max_tokens?: number;
                    columns?: string[] | null;
                    time_column?: string | null;
                    by?: string | null;
                    start?: string | null;
                    end?: string | null;
                    timezone?: string | null;
                    /**
                     * @default largest_error
                     * @enum {string}
                     */
                    method?: "largest_error" | "lttb";
                };
            };
        };
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Chart"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    upload_dataset: {
        parameters: {
            query?: {
                format?: ("csv" | "tsv" | "excel" | "parquet" | "json" | "jsonl") | null;
                encoding?: string | null;
                delimiter?: string | null;
                sheet?: string | null;
                header_row?: number | null;
                records?: string | null;
                decimal?: ("." | ",") | null;
                day_first?: boolean | null;
                timezone?: string | null;
                missing?: (string | number)[];
                time_column?: string | null;
            };
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/octet-stream": string;
            };
        };
        responses: {
            /** @description The result. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Accepted"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    from_anthropic: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    response: unknown;
                };
            };
        };
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        [key: string]: unknown;
                    };
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    record_usage: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    context: {
                        [key: string]: unknown;
                    };
                    response?: unknown;
                    time_to_first_token_seconds?: number | null;
                    latency_seconds?: number | null;
                    outcome?: ("ok" | "truncated" | "refused" | "error" | "timeout" | "cancelled") | null;
                    cost_usd?: number | null;
                    model?: string | null;
                    id?: string | null;
                };
            };
        };
        responses: {
            /** @description The result. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Accepted"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    usage: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": {
                    since?: string | null;
                    until?: string | null;
                };
            };
        };
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        [key: string]: components["schemas"]["ModelUsage"];
                    };
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    structured: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    messages: string | {
                        [key: string]: unknown;
                    }[];
                    schema: {
                        [key: string]: unknown;
                    };
                    /** @default 1 */
                    repairs?: number;
                    /** @default 1 */
                    samples?: number;
                    max_tokens?: number | null;
                };
            };
        };
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Structured"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    model_status: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": {
                    conversation?: string | null;
                    document?: string | null;
                };
            };
        };
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ModelStatus"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    wait: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": {
                    /** @default 60 */
                    timeout?: number;
                };
            };
        };
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": null;
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    list_jobs: {
        parameters: {
            query?: {
                status?: ("queued" | "running" | "done" | "failed") | null;
                limit?: number;
                before?: number | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["JobRecord"][];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    wait_for_jobs: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    ids: number[];
                    /** @default 60 */
                    timeout?: number;
                };
            };
        };
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": null;
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    get_job: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: number;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["JobRecord"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    retry_job: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: number;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The result. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["JobRecord"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    publish: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Event"] | components["schemas"]["Event"][];
            };
        };
        responses: {
            /** @description The result. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Published"];
                };
            };
            /** @description PostgreSQL is down. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
            /** @description The request is refused. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
}

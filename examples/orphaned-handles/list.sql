-- One JSON object for each handle, under every user's key. A lax path passes over a level that is no object.

-- PostgreSQL expects a thousand rows of each jsonb_path_query, and would spend longer on compiling the query than on running it.
SET jit = off;

SELECT jsonb_build_object(
    'thread', threads.id,
    'user', users ->> 'key',
    'branch', branches ->> 'key',
    'handle', branches #>> '{value,agent-sandbox,sandboxHandle}',
    'has_row', EXISTS (SELECT FROM agent_sandbox_sessions WHERE branch = branches ->> 'key'))
FROM threads,
    jsonb_path_query(metadata, '$.sandboxMap ? (@.type() == "object").keyvalue()') AS users,
    jsonb_path_query(users, '$.value ? (@.type() == "object").keyvalue()') AS branches
WHERE branches #>> '{value,agent-sandbox,sandboxHandle}' IS NOT NULL
ORDER BY threads.id, users ->> 'key', branches ->> 'key';

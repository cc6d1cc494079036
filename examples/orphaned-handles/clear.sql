-- Clears one handle and the parents that this empties. psql quotes each :'variable', so no value is read as SQL.
BEGIN;

-- Only the transaction that finds the handle announces it, however many sweep at once.
SELECT EXISTS (
    SELECT FROM threads
    WHERE id = :'thread'
        AND metadata #>> ARRAY['sandboxMap', :'user', :'branch', 'agent-sandbox', 'sandboxHandle'] = :'handle'
    FOR UPDATE
) AS found \gset
SELECT EXISTS (SELECT FROM agent_sandbox_sessions WHERE branch = :'branch') AS has_row \gset

\if :has_row
    DO $$ BEGIN RAISE 'its branch has a session again'; END $$;
\elif :found
    UPDATE threads SET metadata = metadata #- ARRAY['sandboxMap', :'user', :'branch', 'agent-sandbox']
    WHERE id = :'thread';
    UPDATE threads SET metadata = metadata #- ARRAY['sandboxMap', :'user', :'branch']
    WHERE id = :'thread' AND metadata #> ARRAY['sandboxMap', :'user', :'branch'] = '{}';
    UPDATE threads SET metadata = metadata #- ARRAY['sandboxMap', :'user']
    WHERE id = :'thread' AND metadata #> ARRAY['sandboxMap', :'user'] = '{}';
    UPDATE threads SET metadata = metadata - 'sandboxMap'
    WHERE id = :'thread' AND metadata -> 'sandboxMap' = '{}';

    SELECT pg_notify('sandbox_events', jsonb_build_object(
        'event', 'gone', 'thread', :'thread', 'user', :'user', 'branch', :'branch', 'handle', :'handle')::text);
\endif

COMMIT;

-- Questions about the job graph. All are STABLE, so that they answer from the calling query's
-- snapshot, and none is parallel safe: each process would load a graph of its own.

CREATE FUNCTION idem.upstream(job text, max_depth integer DEFAULT NULL)
RETURNS TABLE (job text, depth integer)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'idem_upstream';
COMMENT ON FUNCTION idem.upstream IS 'The jobs that a job depends on, with the fewest hops to each';

CREATE FUNCTION idem.downstream(job text, max_depth integer DEFAULT NULL)
RETURNS TABLE (job text, depth integer)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'idem_downstream';
COMMENT ON FUNCTION idem.downstream IS 'The jobs that depend on a job, with the fewest hops to each';

CREATE FUNCTION idem.path(upstream text, downstream text)
RETURNS TABLE (step integer, job text, via @extschema@.urn)
LANGUAGE c STABLE STRICT ROWS 10 AS 'MODULE_PATHNAME', 'idem_path';
COMMENT ON FUNCTION idem.path IS 'A shortest reason why one job depends on another';

CREATE FUNCTION idem.plan(selector text DEFAULT '*', exclude text DEFAULT NULL)
RETURNS TABLE (job text, level integer, priority integer, problem text)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'idem_plan';
COMMENT ON FUNCTION idem.plan IS 'The selected jobs, in an order that they can run in';

CREATE FUNCTION idem.replay_plan(selector text, namespaces text[] DEFAULT NULL)
RETURNS TABLE (job text, level integer, ignored boolean, problem text)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'idem_replay_plan';
COMMENT ON FUNCTION idem.replay_plan IS 'The selected jobs and all that must run again after them';

CREATE FUNCTION idem.backup_plan(resource @extschema@.urn, namespaces text[] DEFAULT NULL)
RETURNS TABLE (resource @extschema@.urn, job text, ignored boolean)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'idem_backup_plan';
COMMENT ON FUNCTION idem.backup_plan IS 'A resource and every destination that is made from it';

CREATE FUNCTION idem.compile(selector text DEFAULT '*', exclude text DEFAULT NULL)
RETURNS TABLE (job text, digest text, artifact jsonb, problem text)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'idem_compile';
COMMENT ON FUNCTION idem.compile IS 'What a scheduler needs of each selected job, and its digest';

CREATE FUNCTION idem.draw(selector text DEFAULT '*', exclude text DEFAULT NULL, format text DEFAULT 'mermaid')
RETURNS text
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'idem_draw';
COMMENT ON FUNCTION idem.draw IS 'The selected jobs and the edges among them, as Mermaid or DOT';

CREATE FUNCTION idem.toposort(edges text)
RETURNS TABLE (node text, level integer)
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idem_toposort';
COMMENT ON FUNCTION idem.toposort IS 'The level of each node in a query''s (upstream, downstream) rows';

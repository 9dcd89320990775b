-- What users read of the stored job graph.

CREATE VIEW idem.jobs WITH (security_barrier) AS
SELECT n.name AS job, j.project, j.namespace, j.name,
       @extschema@.urn_make('idem'::text, j.project, 'job'::text, j.name, 'orn'::text) AS urn,
       j.sources, j.destinations, j.tags, j.spec, n.revision,
       j.lagged_sources, j.depends_on, j.retries, j.plugin
FROM idem.job AS j
JOIN idem.node AS n ON n.job = j.id
WHERE idem.require_access('read');
COMMENT ON VIEW idem.jobs IS 'The deployed jobs';

CREATE VIEW idem.resources WITH (security_barrier) AS
SELECT urn, project, namespace, sources, spec, availability, revision
FROM idem.resource
WHERE idem.require_access('read');
COMMENT ON VIEW idem.resources IS 'The deployed resources; those with sources are views';

CREATE VIEW idem.dependencies WITH (security_barrier) AS
SELECT n.name AS job, u.name AS upstream,
       CASE WHEN edge.is_static THEN 'static' ELSE 'inferred' END AS kind
FROM idem.node AS n
CROSS JOIN LATERAL (
    SELECT id, count(*) > 1 AS is_static
    FROM unnest(n.upstreams || n.static_upstreams) AS id
    GROUP BY id
) AS edge
JOIN idem.node AS u ON u.job = edge.id
WHERE idem.require_access('read');
COMMENT ON VIEW idem.dependencies IS 'The edges of the job graph';

CREATE VIEW idem.problems WITH (security_barrier) AS
SELECT *
FROM (
    SELECT j.project, 'job' AS kind, j.project || '/' || j.name AS name, u.problem, u.detail, u.since
    FROM idem.unresolved AS u
    JOIN idem.job AS j ON j.id = u.job
    UNION ALL
    SELECT project, kind, name, problem, detail, since
    FROM idem.rejection
) AS problem
WHERE idem.require_access('read');
COMMENT ON VIEW idem.problems IS 'Unresolved jobs, and what each project''s latest deploy rejected';

CREATE VIEW idem.history WITH (security_barrier) AS
SELECT h.revision, r.changed_at, r.changed_by, h.kind, h.name, h.action, h.before, h.after, r.project
FROM idem.history_entry AS h
JOIN idem.revision AS r ON r.id = h.revision
WHERE idem.require_access('read');
COMMENT ON VIEW idem.history IS 'Who changed what, before and after';

CREATE VIEW idem.metrics WITH (security_barrier) AS
SELECT p.name AS project, graph.jobs, graph.dependencies, graph.unresolved,
       (SELECT count(*) FROM idem.rejection AS r WHERE r.project = p.name) AS rejected,
       p.revision, p.changed_at, p.owner
FROM idem.project AS p
CROSS JOIN LATERAL (
    SELECT count(*) AS jobs,
           coalesce(sum(cardinality(n.upstreams)), 0) AS dependencies,
           count(u.job) AS unresolved
    FROM idem.job AS j
    JOIN idem.node AS n ON n.job = j.id
    LEFT JOIN idem.unresolved AS u ON u.job = j.id
    WHERE j.project = p.name
) AS graph
WHERE idem.require_access('read');
COMMENT ON VIEW idem.metrics IS 'For each project, its role and the counts to alert on';

GRANT SELECT ON idem.jobs, idem.resources, idem.dependencies, idem.problems, idem.history, idem.metrics
    TO PUBLIC;

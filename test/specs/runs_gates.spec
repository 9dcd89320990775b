# Jobs that end at the same moment, and meet only beyond a job that the run did not select.
# "last" waits for "a" and "b" through "hub", and for "c" directly.

setup
{
    CREATE EXTENSION idem;
    SELECT FROM idem.deploy('p', jsonb_build_array(
        jsonb_build_object('name', 'a'),
        jsonb_build_object('name', 'b'),
        jsonb_build_object('name', 'c'),
        jsonb_build_object('name', 'hub', 'depends_on', ARRAY['a', 'b']),
        jsonb_build_object('name', 'last', 'depends_on', ARRAY['hub', 'c'])));
    SELECT FROM idem.start_run(exclude => 'hub');
    CREATE TABLE claimed AS SELECT job, token FROM idem.claim_jobs(1, 'w', 3);
    CREATE FUNCTION token(name text) RETURNS uuid RETURN (SELECT token FROM claimed WHERE job = 'p/' || name);
}
teardown { DROP TABLE claimed CASCADE; DROP EXTENSION idem; }

session a
setup { BEGIN; }
step a_finish { SELECT idem.finish_job(token('a')); }
step a_fail { SELECT idem.fail_job(token('a'), 'broken'); }
step a_rollback { ROLLBACK; }
step a_commit { COMMIT; }

session b
setup { BEGIN; }
step b_finish { SELECT idem.finish_job(token('b')); }
step b_fail { SELECT idem.fail_job(token('b'), 'broken'); }
step b_commit { COMMIT; }

session c
setup { BEGIN; }
step c_finish { SELECT idem.finish_job(token('c')); }
step c_commit { COMMIT; }

session observer
step claim { SELECT job FROM idem.claim_jobs(1, 'w'); }
step report { SELECT * FROM idem.run_report(1); }

# All three succeed, and the release goes on through the hub after a wait on each side of it.
permutation a_finish c_finish b_finish a_commit claim c_commit claim b_commit claim

# Two fail. The first is named, unless it rolls back.
permutation a_fail b_fail a_commit b_commit c_finish c_commit report
permutation a_fail b_fail a_rollback b_commit c_finish c_commit report

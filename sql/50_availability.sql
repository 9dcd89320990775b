-- Whether a resource can be read: the facts that decide it, and the strategies that judge them.

CREATE TABLE idem.strategy (
    name text COLLATE "C" PRIMARY KEY,
    function text COLLATE "C" NOT NULL
);
COMMENT ON TABLE idem.strategy IS 'Internal: registered strategies and the names of their functions';
SELECT idem.keep_table('idem.strategy');

-- Rolls add_keys.sql back. The rows stay, and so does the extension, which others may be using.

SELECT idem.disable_keys('"user"', drop_columns => true);
SELECT idem.disable_keys('organization', drop_columns => true);
SELECT idem.disable_keys('workspace', drop_columns => true);
SELECT idem.disable_keys('connection', drop_columns => true);
SELECT idem.disable_keys('actor_definition', drop_columns => true);
SELECT idem.disable_keys('actor', drop_columns => true);

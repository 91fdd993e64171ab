INSERT INTO _missing_sources (file, reason)
VALUES (:file, :reason);

CREATE TABLE numbers(n INTEGER PRIMARY KEY, root REAL, label TEXT);
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 20000)
INSERT INTO numbers SELECT n, sqrt(n), printf('%x', n * 2654435761 % 4093) FROM counter;
CREATE INDEX by_label ON numbers(label);
SELECT label, count(*), sum(root) FROM numbers GROUP BY label ORDER BY 3 DESC LIMIT 5;
SELECT count(*) FROM numbers a JOIN numbers b ON a.label = b.label WHERE a.n < 2000;
SELECT n, avg(root) OVER (ORDER BY n ROWS 3 PRECEDING) FROM numbers LIMIT 5;
SELECT json_group_array(label) FROM numbers WHERE n % 5000 = 0;
PRAGMA integrity_check;

CREATE TABLE counts (word text PRIMARY KEY, count bigint NOT NULL);

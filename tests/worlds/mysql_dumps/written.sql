# The schema of which the other files here are dumps.
DROP DATABASE IF EXISTS shop;
CREATE DATABASE shop DEFAULT CHARACTER SET utf8mb4;
USE shop;

CREATE TABLE shop (id INT PRIMARY KEY, name VARCHAR(20));
CREATE TABLE shop.orders (
  id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, shop_id INT, token BINARY(16), extra JSON,
  state ENUM('new', 'it''s paid') NOT NULL DEFAULT 'new', tags SET('a', 'b'), flags BIT(8), gift TINYINT(1),
  note TEXT, total DECIMAL(8, 2), twice DECIMAL(9, 2) AS (total * 2) STORED, placed TIMESTAMP NULL, due DATE,
  FOREIGN KEY (shop_id) REFERENCES shop.shop (id) ON DELETE CASCADE
) ENGINE=InnoDB AUTO_INCREMENT=50;
CREATE TABLE log (line VARCHAR(50)) ENGINE=MyISAM DEFAULT CHARSET=latin1;

SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO', time_zone = '+02:00';
INSERT INTO shop VALUES (1, 'Café 😀');
INSERT INTO orders (id, shop_id, token, extra, state, tags, flags, gift, note, total, placed, due) VALUES
  (0, 1, x'00ff27225c0d0a1a80c3283b2d2d2fe2', '{"a": [1]}', 2, 'a,b', b'11111111', 1,
   'a;\nDELIMITER $$ -- \'shop.orders\' /*! "', 9.5, '2026-01-02 09:00:00', '0000-00-00');

DELIMITER $$
CREATE FUNCTION vat(amount DECIMAL(8, 2)) RETURNS DECIMAL(8, 2) DETERMINISTIC
BEGIN
  RETURN amount / 5; -- a fifth; isn't it $$
END$$
CREATE PROCEDURE pay(which INT) BEGIN UPDATE shop.orders SET state = 'it''s paid' WHERE id = which; END $$
CREATE TRIGGER noted AFTER UPDATE ON shop.orders FOR EACH ROW BEGIN INSERT INTO log VALUES ('café; it''s'); END$$
CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO BEGIN DELETE FROM log; END$$
DELIMITER ;
CREATE VIEW taxed AS SELECT shop.name, vat(total) AS vat FROM shop.orders JOIN shop ON shop.id = shop_id;
CREATE VIEW all_taxed AS SELECT * FROM taxed;

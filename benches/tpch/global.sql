-- The TPC-H queries for Distributed tables. The largest table stands first and bare, and each other one is filtered
-- and then broadcast. Correlated subqueries, which the server refuses there, are joins or sets.

-- 1
SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), sum(l_extendedprice * (1 - l_discount)),
    sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)), avg(l_quantity), avg(l_extendedprice), avg(l_discount), count()
FROM lineitem WHERE l_shipdate <= '1998-09-02'
GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus;

-- 2
WITH offers AS (
    SELECT s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment, ps_supplycost
    FROM partsupp
    GLOBAL JOIN (SELECT p_partkey, p_mfgr FROM part WHERE p_size = 15 AND p_type LIKE '%BRASS') p ON p_partkey = ps_partkey
    GLOBAL JOIN supplier ON s_suppkey = ps_suppkey
    GLOBAL JOIN nation ON n_nationkey = s_nationkey
    GLOBAL JOIN (SELECT r_regionkey FROM region WHERE r_name = 'EUROPE') r ON r_regionkey = n_regionkey
)
SELECT s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment
FROM offers
GLOBAL JOIN (SELECT p_partkey AS offered, min(ps_supplycost) AS lowest FROM offers GROUP BY offered) m
    ON offered = p_partkey AND lowest = ps_supplycost
ORDER BY s_acctbal DESC, n_name, s_name, p_partkey LIMIT 100;

-- 3
SELECT l_orderkey, sum(l_extendedprice * (1 - l_discount)) AS revenue, o_orderdate, o_shippriority
FROM lineitem
GLOBAL JOIN (
    SELECT o_orderkey, o_orderdate, o_shippriority FROM orders
    GLOBAL JOIN (SELECT c_custkey FROM customer WHERE c_mktsegment = 'BUILDING') c ON c_custkey = o_custkey
    WHERE o_orderdate < '1995-03-15'
) o ON o_orderkey = l_orderkey
WHERE l_shipdate > '1995-03-15'
GROUP BY l_orderkey, o_orderdate, o_shippriority ORDER BY revenue DESC, o_orderdate LIMIT 10;

-- 4
SELECT o_orderpriority, count() FROM orders
WHERE o_orderdate >= '1993-07-01' AND o_orderdate < '1993-10-01'
    AND o_orderkey GLOBAL IN (SELECT l_orderkey FROM lineitem WHERE l_commitdate < l_receiptdate)
GROUP BY o_orderpriority ORDER BY o_orderpriority;

-- 5
SELECT n_name, sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM lineitem
GLOBAL JOIN (SELECT o_orderkey, o_custkey FROM orders WHERE o_orderdate >= '1994-01-01' AND o_orderdate < '1995-01-01') o
    ON o_orderkey = l_orderkey
GLOBAL JOIN customer ON c_custkey = o_custkey
GLOBAL JOIN supplier ON s_suppkey = l_suppkey AND s_nationkey = c_nationkey
GLOBAL JOIN nation ON n_nationkey = s_nationkey
GLOBAL JOIN (SELECT r_regionkey FROM region WHERE r_name = 'ASIA') r ON r_regionkey = n_regionkey
GROUP BY n_name ORDER BY revenue DESC;

-- 6
SELECT sum(l_extendedprice * l_discount) FROM lineitem
WHERE l_shipdate >= '1994-01-01' AND l_shipdate < '1995-01-01' AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24;

-- 7
SELECT supp_nation, cust_nation, toYear(l_shipdate) AS l_year, sum(l_extendedprice * (1 - l_discount))
FROM lineitem
GLOBAL JOIN (
    SELECT s_suppkey, n_name AS supp_nation FROM supplier GLOBAL JOIN nation ON n_nationkey = s_nationkey
    WHERE n_name IN ('FRANCE', 'GERMANY')
) s ON s_suppkey = l_suppkey
GLOBAL JOIN (
    SELECT o_orderkey, n_name AS cust_nation FROM orders
    GLOBAL JOIN customer ON c_custkey = o_custkey
    GLOBAL JOIN nation ON n_nationkey = c_nationkey
    WHERE n_name IN ('FRANCE', 'GERMANY')
) o ON o_orderkey = l_orderkey
WHERE supp_nation != cust_nation AND l_shipdate BETWEEN '1995-01-01' AND '1996-12-31'
GROUP BY supp_nation, cust_nation, l_year ORDER BY supp_nation, cust_nation, l_year;

-- 8
SELECT toYear(o_orderdate) AS o_year,
    sumIf(l_extendedprice * (1 - l_discount), n2.n_name = 'BRAZIL') / sum(l_extendedprice * (1 - l_discount))
FROM lineitem
GLOBAL JOIN (SELECT p_partkey FROM part WHERE p_type = 'ECONOMY ANODIZED STEEL') p ON p_partkey = l_partkey
GLOBAL JOIN (
    SELECT o_orderkey, o_orderdate FROM orders
    GLOBAL JOIN customer ON c_custkey = o_custkey
    GLOBAL JOIN nation ON n_nationkey = c_nationkey
    GLOBAL JOIN (SELECT r_regionkey FROM region WHERE r_name = 'AMERICA') r ON r_regionkey = n_regionkey
    WHERE o_orderdate BETWEEN '1995-01-01' AND '1996-12-31'
) o ON o_orderkey = l_orderkey
GLOBAL JOIN supplier ON s_suppkey = l_suppkey
GLOBAL JOIN nation n2 ON n2.n_nationkey = s_nationkey
GROUP BY o_year ORDER BY o_year;

-- 9
SELECT n_name, toYear(o_orderdate) AS o_year, sum(l_extendedprice * (1 - l_discount) - ps_supplycost * l_quantity)
FROM lineitem
GLOBAL JOIN (SELECT p_partkey FROM part WHERE p_name LIKE '%green%') p ON p_partkey = l_partkey
GLOBAL JOIN supplier ON s_suppkey = l_suppkey
GLOBAL JOIN partsupp ON ps_suppkey = l_suppkey AND ps_partkey = l_partkey
GLOBAL JOIN orders ON o_orderkey = l_orderkey
GLOBAL JOIN nation ON n_nationkey = s_nationkey
GROUP BY n_name, o_year ORDER BY n_name, o_year DESC;

-- 10
SELECT c_custkey, c_name, sum(l_extendedprice * (1 - l_discount)) AS revenue, c_acctbal, n_name, c_address, c_phone, c_comment
FROM lineitem
GLOBAL JOIN (SELECT o_orderkey, o_custkey FROM orders WHERE o_orderdate >= '1993-10-01' AND o_orderdate < '1994-01-01') o
    ON o_orderkey = l_orderkey
GLOBAL JOIN customer ON c_custkey = o_custkey
GLOBAL JOIN nation ON n_nationkey = c_nationkey
WHERE l_returnflag = 'R'
GROUP BY c_custkey, c_name, c_acctbal, c_phone, n_name, c_address, c_comment ORDER BY revenue DESC LIMIT 20;

-- 11
WITH german AS (
    SELECT s_suppkey FROM supplier
    GLOBAL JOIN (SELECT n_nationkey FROM nation WHERE n_name = 'GERMANY') n ON n_nationkey = s_nationkey
)
SELECT ps_partkey, sum(ps_supplycost * ps_availqty) AS value
FROM partsupp GLOBAL JOIN german ON s_suppkey = ps_suppkey
GROUP BY ps_partkey
HAVING value > (SELECT sum(ps_supplycost * ps_availqty) * 0.0001 FROM partsupp GLOBAL JOIN german ON s_suppkey = ps_suppkey)
ORDER BY value DESC;

-- 12
SELECT l_shipmode, countIf(o_orderpriority IN ('1-URGENT', '2-HIGH')), countIf(o_orderpriority NOT IN ('1-URGENT', '2-HIGH'))
FROM orders
GLOBAL JOIN (
    SELECT l_orderkey, l_shipmode FROM lineitem
    WHERE l_shipmode IN ('MAIL', 'SHIP') AND l_commitdate < l_receiptdate AND l_shipdate < l_commitdate
        AND l_receiptdate >= '1994-01-01' AND l_receiptdate < '1995-01-01'
) l ON l_orderkey = o_orderkey
GROUP BY l_shipmode ORDER BY l_shipmode;

-- 13
SELECT c_count, count() AS custdist
FROM (
    SELECT c_custkey, count(o_orderkey) AS c_count FROM customer
    GLOBAL LEFT JOIN (SELECT o_custkey, o_orderkey FROM orders WHERE o_comment NOT LIKE '%special%requests%') o
        ON o_custkey = c_custkey
    GROUP BY c_custkey
)
GROUP BY c_count ORDER BY custdist DESC, c_count DESC;

-- 14
SELECT 100.00 * sumIf(l_extendedprice * (1 - l_discount), p_type LIKE 'PROMO%') / sum(l_extendedprice * (1 - l_discount))
FROM lineitem GLOBAL JOIN part ON p_partkey = l_partkey
WHERE l_shipdate >= '1995-09-01' AND l_shipdate < '1995-10-01';

-- 15
WITH revenue AS (
    SELECT l_suppkey AS supplier_no, sum(l_extendedprice * (1 - l_discount)) AS total_revenue FROM lineitem
    WHERE l_shipdate >= '1996-01-01' AND l_shipdate < '1996-04-01' GROUP BY l_suppkey
)
SELECT s_suppkey, s_name, s_address, s_phone, total_revenue
FROM supplier GLOBAL JOIN revenue ON supplier_no = s_suppkey
WHERE total_revenue = (SELECT max(total_revenue) FROM revenue)
ORDER BY s_suppkey;

-- 16
SELECT p_brand, p_type, p_size, count(DISTINCT ps_suppkey) AS supplier_cnt
FROM partsupp
GLOBAL JOIN (
    SELECT p_partkey, p_brand, p_type, p_size FROM part
    WHERE p_brand != 'Brand#45' AND p_type NOT LIKE 'MEDIUM POLISHED%' AND p_size IN (49, 14, 23, 45, 19, 3, 36, 9)
) p ON p_partkey = ps_partkey
WHERE ps_suppkey GLOBAL NOT IN (SELECT s_suppkey FROM supplier WHERE s_comment LIKE '%Customer%Complaints%')
GROUP BY p_brand, p_type, p_size ORDER BY supplier_cnt DESC, p_brand, p_type, p_size;

-- 17
SELECT sumOrNull(l_extendedprice) / 7.0
FROM lineitem
GLOBAL JOIN (
    SELECT l_partkey AS wanted, 0.2 * avg(l_quantity) AS little FROM lineitem
    GLOBAL JOIN (SELECT p_partkey FROM part WHERE p_brand = 'Brand#23' AND p_container = 'MED BOX') p ON p_partkey = l_partkey
    GROUP BY wanted
) w ON wanted = l_partkey
WHERE l_quantity < little;

-- 18
SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, sum(l_quantity)
FROM lineitem
GLOBAL JOIN (
    SELECT o_orderkey, o_custkey, o_orderdate, o_totalprice FROM orders
    WHERE o_orderkey GLOBAL IN (SELECT l_orderkey FROM lineitem GROUP BY l_orderkey HAVING sum(l_quantity) > 300)
) o ON o_orderkey = l_orderkey
GLOBAL JOIN customer ON c_custkey = o_custkey
GROUP BY c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice ORDER BY o_totalprice DESC, o_orderdate LIMIT 100;

-- 19
SELECT sum(l_extendedprice * (1 - l_discount))
FROM lineitem
GLOBAL JOIN (
    SELECT p_partkey, p_brand FROM part
    WHERE (p_brand = 'Brand#12' AND p_container IN ('SM CASE', 'SM BOX', 'SM PACK', 'SM PKG') AND p_size BETWEEN 1 AND 5)
        OR (p_brand = 'Brand#23' AND p_container IN ('MED BAG', 'MED BOX', 'MED PKG', 'MED PACK') AND p_size BETWEEN 1 AND 10)
        OR (p_brand = 'Brand#34' AND p_container IN ('LG CASE', 'LG BOX', 'LG PACK', 'LG PKG') AND p_size BETWEEN 1 AND 15)
) p ON p_partkey = l_partkey
WHERE l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON'
    AND ((p_brand = 'Brand#12' AND l_quantity BETWEEN 1 AND 11) OR (p_brand = 'Brand#23' AND l_quantity BETWEEN 10 AND 20)
        OR (p_brand = 'Brand#34' AND l_quantity BETWEEN 20 AND 30));

-- 20
SELECT s_name, s_address
FROM supplier
GLOBAL JOIN (SELECT n_nationkey FROM nation WHERE n_name = 'CANADA') n ON n_nationkey = s_nationkey
WHERE s_suppkey GLOBAL IN (
    SELECT ps_suppkey FROM partsupp
    GLOBAL JOIN (
        SELECT l_partkey, l_suppkey, 0.5 * sum(l_quantity) AS half FROM lineitem
        WHERE l_shipdate >= '1994-01-01' AND l_shipdate < '1995-01-01'
            AND l_partkey GLOBAL IN (SELECT p_partkey FROM part WHERE p_name LIKE 'forest%')
        GROUP BY l_partkey, l_suppkey
    ) l ON l_partkey = ps_partkey AND l_suppkey = ps_suppkey
    WHERE ps_availqty > half
)
ORDER BY s_name;

-- 21
SELECT s_name, count() AS numwait
FROM lineitem
GLOBAL JOIN (
    SELECT s_suppkey, s_name FROM supplier
    GLOBAL JOIN (SELECT n_nationkey FROM nation WHERE n_name = 'SAUDI ARABIA') n ON n_nationkey = s_nationkey
) s ON s_suppkey = l_suppkey
GLOBAL JOIN (SELECT o_orderkey FROM orders WHERE o_orderstatus = 'F') o ON o_orderkey = l_orderkey
WHERE l_receiptdate > l_commitdate AND l_orderkey GLOBAL IN (
    SELECT l_orderkey FROM lineitem GROUP BY l_orderkey
    HAVING min(l_suppkey) != max(l_suppkey)
        AND minIf(l_suppkey, l_receiptdate > l_commitdate) = maxIf(l_suppkey, l_receiptdate > l_commitdate)
)
GROUP BY s_name ORDER BY numwait DESC, s_name LIMIT 100;

-- 22
SELECT substring(c_phone, 1, 2) AS cntrycode, count(), sum(c_acctbal) FROM customer
WHERE cntrycode IN ('13', '31', '23', '29', '30', '18', '17')
    AND c_acctbal > (
        SELECT avg(c_acctbal) FROM customer
        WHERE c_acctbal > 0 AND substring(c_phone, 1, 2) IN ('13', '31', '23', '29', '30', '18', '17')
    )
    AND c_custkey GLOBAL NOT IN (SELECT o_custkey FROM orders)
GROUP BY cntrycode ORDER BY cntrycode;

// Prints a query's first column, which has to be a UInt64. It links only the ADBC driver manager:
//
//     cc query.c -ladbc_driver_manager -o query
//     ./query arrowhouse clickhouse://localhost 'SELECT count() FROM system.tables'

#include <arrow-adbc/adbc.h>
#include <arrow-adbc/adbc_driver_manager.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct AdbcError error;

static void check(AdbcStatusCode status) {
  if (status != ADBC_STATUS_OK) {
    fprintf(stderr, "status %d, code %d: %s\n", status, error.vendor_code, error.message);
    exit(1);
  }
}

static void check_stream(struct ArrowArrayStream* stream, int code) {
  if (code != 0) {
    fprintf(stderr, "%s: %s\n", strerror(code), stream->get_last_error(stream));
    exit(1);
  }
}

int main(int argc, char** argv) {
  if (argc != 4) {
    fprintf(stderr, "usage: query DRIVER URL SQL\n");
    return 2;
  }
  struct AdbcDatabase database = {0};
  check(AdbcDatabaseNew(&database, &error));
  check(AdbcDriverManagerDatabaseSetLoadFlags(&database, ADBC_LOAD_FLAG_DEFAULT, &error));
  check(AdbcDatabaseSetOption(&database, "driver", argv[1], &error));
  check(AdbcDatabaseSetOption(&database, "uri", argv[2], &error));
  check(AdbcDatabaseInit(&database, &error));

  struct AdbcConnection connection = {0};
  check(AdbcConnectionNew(&connection, &error));
  check(AdbcConnectionInit(&connection, &database, &error));

  struct AdbcStatement statement = {0};
  struct ArrowArrayStream stream = {0};
  check(AdbcStatementNew(&connection, &statement, &error));
  check(AdbcStatementSetSqlQuery(&statement, argv[3], &error));
  check(AdbcStatementExecuteQuery(&statement, &stream, NULL, &error));

  struct ArrowSchema schema = {0};
  check_stream(&stream, stream.get_schema(&stream, &schema));
  if (schema.n_children == 0 || strcmp(schema.children[0]->format, "L") != 0 ||
      (schema.children[0]->flags & ARROW_FLAG_NULLABLE)) {
    fprintf(stderr, "the first column is not a UInt64\n");
    return 1;
  }
  schema.release(&schema);

  for (;;) {
    struct ArrowArray batch = {0};
    check_stream(&stream, stream.get_next(&stream, &batch));
    if (batch.release == NULL) break;
    const struct ArrowArray* column = batch.children[0];
    const uint64_t* values = column->buffers[1];
    for (int64_t row = 0; row < column->length; row++) printf("%" PRIu64 "\n", values[column->offset + row]);
    batch.release(&batch);
  }

  stream.release(&stream);
  check(AdbcStatementRelease(&statement, &error));
  check(AdbcConnectionRelease(&connection, &error));
  check(AdbcDatabaseRelease(&database, &error));
  return 0;
}

// What adbc.h asks of a driver and no driver manager shows. It calls the driver's own table: contract LIBRARY URL

#include <arrow-adbc/adbc.h>
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

static int one_column(struct ArrowArrayStream* stream, struct ArrowSchema* out) {
  struct ArrowArrayStream* inner = stream->private_data;
  return inner->get_schema(inner, out);
}
static int fail(struct ArrowArrayStream* stream, struct ArrowArray* out) { return EIO; }
static const char* no_message(struct ArrowArrayStream* stream) { return NULL; }
static void forget(struct ArrowArrayStream* stream) { stream->release = NULL; }

int main(int argc, char** argv) {
  AdbcDriverInitFunc init = (AdbcDriverInitFunc)dlsym(dlopen(argv[1], RTLD_NOW), "AdbcDriverInit");
  struct AdbcDriver driver;
  memset(&driver, 0x55, sizeof driver);
  assert(init(ADBC_VERSION_1_0_0, &driver, NULL) == ADBC_STATUS_OK);
  assert(((char*)&driver)[ADBC_DRIVER_1_0_0_SIZE] == 0x55 && ((char*)&driver)[sizeof driver - 1] == 0x55);
  assert(init(2000000, &driver, NULL) == ADBC_STATUS_NOT_IMPLEMENTED);
  assert(init(ADBC_VERSION_1_1_0, &driver, NULL) == ADBC_STATUS_OK);

  struct AdbcDatabase database = {0};
  struct AdbcConnection connection = {0};
  struct AdbcStatement statement = {0};
  assert(driver.DatabaseRelease(&database, NULL) == ADBC_STATUS_INVALID_STATE);
  assert(driver.DatabaseNew(NULL, NULL) == ADBC_STATUS_INVALID_ARGUMENT);
  assert(!driver.DatabaseNew(&database, NULL) && !driver.ConnectionNew(&connection, NULL));
  assert(driver.DatabaseInit(&database, NULL) == ADBC_STATUS_INVALID_STATE);
  assert(driver.ConnectionInit(&connection, &database, NULL) == ADBC_STATUS_INVALID_STATE);
  assert(driver.StatementNew(&connection, &statement, NULL) == ADBC_STATUS_INVALID_STATE);
  assert(!driver.DatabaseSetOption(&database, "uri", argv[2], NULL) && !driver.DatabaseInit(&database, NULL));
  assert(!driver.ConnectionInit(&connection, &database, NULL) && !driver.StatementNew(&connection, &statement, NULL));

  // A buffer that is too small stays as it is.
  char text[8] = "-";
  size_t length = 4;
  assert(!driver.ConnectionGetOption(&connection, ADBC_CONNECTION_OPTION_AUTOCOMMIT, text, &length, NULL));
  assert(length == 5 && !strcmp(text, "-"));
  assert(!driver.ConnectionGetOption(&connection, ADBC_CONNECTION_OPTION_AUTOCOMMIT, text, &length, NULL));
  assert(!strcmp(text, "true"));

  // The error of ADBC 1.0.0 ends before these fields.
  struct AdbcError error = {.private_data = &driver, .private_driver = &driver};
  assert(driver.StatementExecuteQuery(&statement, NULL, NULL, &error) == ADBC_STATUS_INVALID_STATE);
  assert(!driver.StatementSetSqlQuery(&statement, "SELECT * FROM missing", NULL));
  assert(driver.StatementExecuteQuery(&statement, NULL, NULL, &error) == ADBC_STATUS_NOT_FOUND);
  assert(error.vendor_code == 60 && error.private_data == &driver && error.private_driver == &driver);
  error.release(&error);
  assert(error.release == NULL);

  struct ArrowArrayStream stream;
  struct ArrowArray batch;
  AdbcStatusCode status;
  assert(!driver.StatementSetSqlQuery(&statement, "SELECT * FROM system.numbers", NULL));
  assert(!driver.StatementExecuteQuery(&statement, &stream, NULL, NULL));
  assert(driver.ErrorFromArrayStream(&stream, &status) && status == ADBC_STATUS_OK);
  assert(!driver.StatementCancel(&statement, NULL));
  assert(stream.get_next(&stream, &batch) == ECANCELED && stream.get_next(&stream, &batch) == ECANCELED);
  assert(driver.ErrorFromArrayStream(&stream, &status)->message && status == ADBC_STATUS_CANCELLED);

  // A stream that fails without a message fails one call, and no other.
  struct ArrowArrayStream silent = {one_column, fail, no_message, forget, &stream};
  assert(!driver.ErrorFromArrayStream(&silent, &status));
  assert(!driver.StatementSetOption(&statement, ADBC_INGEST_OPTION_TARGET_TABLE, "t", NULL));
  assert(!driver.StatementBindStream(&statement, &silent, NULL) && silent.release == NULL);
  assert(driver.StatementExecuteQuery(&statement, NULL, NULL, NULL) == ADBC_STATUS_IO);
  stream.release(&stream);

  // A result may outlive all that it came from.
  assert(!driver.StatementSetSqlQuery(&statement, "SELECT 1", NULL));
  assert(!driver.StatementExecuteQuery(&statement, &stream, NULL, NULL));
  assert(!driver.StatementRelease(&statement, NULL) && statement.private_data == NULL);
  assert(driver.StatementRelease(&statement, NULL) == ADBC_STATUS_INVALID_STATE);
  assert(!driver.ConnectionRelease(&connection, NULL) && !driver.DatabaseRelease(&database, NULL));
  assert(!stream.get_next(&stream, &batch) && batch.length == 1);
  stream.release(&stream);
  batch.release(&batch);
  return driver.release(&driver, NULL);
}

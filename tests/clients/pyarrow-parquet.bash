# pyarrow's write_table and read_table.
source "$here/pyarrow.bash"
format=parquet

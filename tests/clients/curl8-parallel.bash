# conda-forge's curl on the multi interface.
source "$here/curl-parallel.bash"
curl=$conda_tools/bin/curl

# conda-forge's curl.
source "$here/curl.bash"
curl=$conda_tools/bin/curl

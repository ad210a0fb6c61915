# These need nothing else in core. Each vector file is empty on other processors.
crc_sources = files('crc.c', 'crc_pclmul.c', 'crc_pmull.c', 'crc_vpclmul256.c', 'crc_vpclmul512.c')
core_sources += crc_sources + files('checksum.c')

install_man('man/s3shunt.1', 'man/s3shunt.7')

subdir('softnic')
subdir('gateway')
subdir('unit')
subdir('bench')

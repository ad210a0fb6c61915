subdir('softnic')
subdir('gateway')
subdir('unit')

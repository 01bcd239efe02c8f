gpuwatt_test(cli_test gpuwatt_cli)

gpuwatt_test(api_test gpuwatt_api)

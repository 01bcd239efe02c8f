gpuwatt_library(gpuwatt_history gpuwatt_protocol SQLite::SQLite3 spdlog::spdlog nlohmann_json::nlohmann_json)
gpuwatt_embed(gpuwatt_history history_format_1 format_1.sql)
gpuwatt_embed(gpuwatt_history history_format_2 format_2.sql)
gpuwatt_embed(gpuwatt_history history_format_3 format_3.sql)

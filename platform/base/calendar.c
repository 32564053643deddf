#include "platform/base/calendar.h"

#include <stdio.h>

enum {
	DAY_SECONDS = 86400
};

static int days_in_month(int year, int month)
{
	static const int days[] = { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };

	return days[month] + (month == 1 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

struct calendar_text calendar_compact(int64_t seconds)
{
	struct calendar_text date;
	int64_t day = seconds / DAY_SECONDS;
	int year = 1970, month = 0, time = (int)(seconds % DAY_SECONDS);

	while (day >= days_in_month(year, month)) {
		day -= days_in_month(year, month);
		month = (month + 1) % 12;
		year += month == 0;
	}
	snprintf(date.text, sizeof(date.text), "%d%02d%02dT%02d%02d%02d", year, month + 1,
		 (int)day + 1, time / 3600, time / 60 % 60, time % 60);
	return date;
}

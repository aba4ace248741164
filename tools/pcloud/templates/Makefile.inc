tools_pcloud_pcloud_SOURCES += \
	tools/pcloud/templates/account.c tools/pcloud/templates/account.h \
	tools/pcloud/templates/compare.c \
	tools/pcloud/templates/content.c tools/pcloud/templates/content.h \
	tools/pcloud/templates/network.c \
	tools/pcloud/templates/plan.c tools/pcloud/templates/plan.h \
	tools/pcloud/templates/publish.c \
	tools/pcloud/templates/root_volume.c \
	tools/pcloud/templates/templates.h \
	tools/pcloud/templates/user_data.c
tools_pcloud_pcloud_LDADD += $(CRYPTO_LIBS)

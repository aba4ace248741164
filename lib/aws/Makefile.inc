noinst_LTLIBRARIES += lib/libaws.la
lib_libaws_la_SOURCES = \
	lib/aws/call.c lib/aws/call.h \
	lib/aws/canonical.c lib/aws/canonical.h \
	lib/aws/client.c lib/aws/client.h \
	lib/aws/client_state.h \
	lib/aws/credentials.c lib/aws/credentials.h \
	lib/aws/dynamodb.c lib/aws/dynamodb.h \
	lib/aws/ec2.h \
	lib/aws/ec2_console.c \
	lib/aws/ec2_fleet.c \
	lib/aws/ec2_health.h \
	lib/aws/ec2_instances.c \
	lib/aws/ec2_launch.h \
	lib/aws/ec2_list.c lib/aws/ec2_list.h \
	lib/aws/ec2_provision.c lib/aws/ec2_provision.h \
	lib/aws/ec2_reservations.c \
	lib/aws/ec2_status.c \
	lib/aws/ec2_subnets.c \
	lib/aws/ec2_survey.c lib/aws/ec2_survey.h \
	lib/aws/ec2_template.c \
	lib/aws/ec2_types.c \
	lib/aws/endpoint.c lib/aws/endpoint.h \
	lib/aws/errors.c lib/aws/errors.h \
	lib/aws/fetch.c lib/aws/fetch.h \
	lib/aws/form.c lib/aws/form.h \
	lib/aws/http.c lib/aws/http.h \
	lib/aws/http_transfer.c lib/aws/http_transfer.h \
	lib/aws/imds.c lib/aws/imds.h \
	lib/aws/json_call.c lib/aws/json_call.h \
	lib/aws/keyring.c lib/aws/keyring.h \
	lib/aws/metadata.c lib/aws/metadata.h \
	lib/aws/profile.c lib/aws/profile.h \
	lib/aws/provider.c lib/aws/provider.h \
	lib/aws/provider_chain.c \
	lib/aws/provider_container.c \
	lib/aws/provider_instance.c \
	lib/aws/provider_process.c \
	lib/aws/provider_profile.c \
	lib/aws/provider_role.c \
	lib/aws/provider_static.c \
	lib/aws/public_client.c \
	lib/aws/public_signer.c \
	lib/aws/quotas.c lib/aws/quotas.h \
	lib/aws/resource_groups.c lib/aws/resource_groups.h \
	lib/aws/service.c lib/aws/service.h \
	lib/aws/settings.c lib/aws/settings.h \
	lib/aws/sigv4.c lib/aws/sigv4.h \
	lib/aws/url.c lib/aws/url.h \
	lib/aws/words.c lib/aws/words.h \
	lib/aws/xml.c lib/aws/xml.h
lib_libaws_la_LIBADD = $(CURL_LIBS) $(CRYPTO_LIBS) $(XML_LIBS) $(JANSSON_LIBS)

# Run by the Python tests in tests/aws.
check_PROGRAMS += tests/aws/driver tests/aws/public_api
tests_aws_driver_LDADD = lib/libaws.la lib/libutil.la
tests_aws_public_api_LDADD = lib/libaws.la lib/libutil.la
tests_aws_public_api_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=reallocarray,--wrap=strdup

unit_tests += tests/unit/sigv4 tests/unit/aws_wire tests/unit/aws_credentials
tests_unit_sigv4_LDADD = lib/libaws.la lib/libutil.la $(CMOCKA_LIBS)
tests_unit_aws_wire_LDADD = lib/libaws.la lib/libutil.la $(CMOCKA_LIBS)
tests_unit_aws_credentials_LDADD = lib/libaws.la lib/libutil.la $(CMOCKA_LIBS)

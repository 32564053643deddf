/**
 * What the code that the agent adds to a program's classes calls.
 *
 * <p>The library defines these classes in the boot loader. Their package begins with {@code java} because every class
 * loader, OSGi's included, passes such names on to that one. No hook lets an exception of its own out.
 */
package java.sigwalk;
